target_sources(ringtrain PRIVATE
  byte_level_bpe.cpp byte_level_training.cpp chat_template.cpp find_tokenizer.cpp merges.cpp text_sample.cpp
  tokenizer.cpp tokenizer_files.cpp tokenizer_json.cpp vocabulary.cpp vocabulary_training.cpp)
target_link_libraries(ringtrain PRIVATE deps::sentencepiece deps::sentencepiece_train)
