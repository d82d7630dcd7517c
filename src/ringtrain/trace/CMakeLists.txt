target_sources(ringtrain_comm PRIVATE
  recorder.cpp traced_backend.cpp)
