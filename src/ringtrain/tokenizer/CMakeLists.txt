target_sources(ringtrain PRIVATE
  vocabulary.cpp)
target_link_libraries(ringtrain PRIVATE deps::sentencepiece deps::sentencepiece_train)
