target_sources(ringtrain PRIVATE
  averaging.cpp checkpoint.cpp checkpoint_folder.cpp run_state.cpp trained_model.cpp)
