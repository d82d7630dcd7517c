target_sources(ringtrain PRIVATE
  batch_plan.cpp dataset.cpp dataset_format.cpp dataset_writer.cpp document_split.cpp
  document_writer.cpp epoch_order.cpp example_stream.cpp external_shuffle.cpp prefetch_thread.cpp
  share_plan.cpp split.cpp stream_plan.cpp
  problems/archives.cpp problems/datagen_settings.cpp problems/problems.cpp problems/provenance.cpp
  problems/array_problem.cpp problems/array_search.cpp problems/idx_reader.cpp
  problems/image_file.cpp problems/input_array.cpp problems/label_array.cpp
  problems/labelled_images.cpp problems/mnist_problem.cpp
  problems/corpus.cpp problems/standard_problems.cpp problems/text_layout.cpp
  problems/text_problems.cpp problems/text_reader.cpp
  problems/documents/document_encoder.cpp problems/documents/document_files.cpp
  problems/documents/document_reader.cpp problems/documents/documents_problem.cpp
  problems/documents/jsonl_row.cpp problems/documents/token_files.cpp)
