target_sources(ringtrain PRIVATE
  decoding.cpp images.cpp input.cpp lines.cpp output.cpp prompt_reader.cpp prompts.cpp
  shared_search.cpp text.cpp)
