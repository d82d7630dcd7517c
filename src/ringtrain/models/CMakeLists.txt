target_sources(ringtrain_compute PRIVATE
  gpt2.cpp language_model.cpp language_model_sets.cpp llama.cpp mnist_cnn.cpp ranges.cpp registry.cpp
  tensor2tensor_hparams.cpp transformer.cpp transformer_sets.cpp workloads.cpp)
