target_sources(ringtrain PRIVATE
  decoding.cpp)
