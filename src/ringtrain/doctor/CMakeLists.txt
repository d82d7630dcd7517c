target_sources(ringtrain PRIVATE
  allreduce.cpp doctor.cpp findings.cpp gpus.cpp job.cpp network.cpp ops.cpp performance.cpp software.cpp storage.cpp)

set_source_files_properties(gpus.cpp TARGET_DIRECTORY ringtrain
  PROPERTIES COMPILE_DEFINITIONS RINGTRAIN_BUILT_CUDA=$<BOOL:${RINGTRAIN_HAVE_CUDA}>)
