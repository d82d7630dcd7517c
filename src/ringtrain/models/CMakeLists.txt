target_sources(ringtrain_compute PRIVATE
  mnist_cnn.cpp ranges.cpp registry.cpp tensor2tensor_hparams.cpp transformer.cpp transformer_sets.cpp workloads.cpp)
