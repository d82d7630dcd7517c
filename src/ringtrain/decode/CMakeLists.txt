target_sources(ringtrain PRIVATE beam.cpp bleu.cpp bleu_tokenizer.cpp search.cpp search_settings.cpp)
