target_sources(ringtrain PRIVATE
  text_sample.cpp vocabulary.cpp vocabulary_training.cpp)
target_link_libraries(ringtrain PRIVATE deps::sentencepiece deps::sentencepiece_train)
