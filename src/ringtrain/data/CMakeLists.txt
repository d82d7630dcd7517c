target_sources(ringtrain PRIVATE
  batch_plan.cpp dataset.cpp dataset_format.cpp dataset_writer.cpp split.cpp
  problems/archives.cpp problems/array_problem.cpp problems/corpus.cpp problems/idx_reader.cpp
  problems/image_file.cpp problems/label_array.cpp problems/labelled_images.cpp problems/mnist_problem.cpp
  problems/problems.cpp problems/standard_problems.cpp problems/text_problems.cpp)
