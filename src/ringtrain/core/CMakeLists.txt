target_sources(ringtrain_compute PRIVATE
  environment.cpp files.cpp foreign_hparams.cpp hparams.cpp log.cpp process.cpp quoting.cpp random.cpp
  registration.cpp set_environment.cpp statistics.cpp text.cpp version.cpp)
set_source_files_properties(version.cpp TARGET_DIRECTORY ringtrain_compute
  PROPERTIES COMPILE_DEFINITIONS RINGTRAIN_VERSION="${PROJECT_VERSION}")
