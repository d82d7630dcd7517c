target_sources(ringtrain PRIVATE
  recorder.cpp traced_backend.cpp)
