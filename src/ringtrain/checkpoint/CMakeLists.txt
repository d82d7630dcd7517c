target_sources(ringtrain PRIVATE
  averaging.cpp background_writer.cpp checkpoint.cpp checkpoint_folder.cpp frozen_weights.cpp
  run_state.cpp trained_model.cpp weight_source.cpp
  hugging_face/export.cpp hugging_face/model_config.cpp hugging_face/pretrained.cpp
  hugging_face/tensor_names.cpp)
