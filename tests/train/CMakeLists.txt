ringtrain_add_gtest(train_tests
  SOURCES checkpoint_test.cpp full_sharding_test.cpp input_pipeline_test.cpp output_folder_test.cpp
    straggler_test.cpp timeline_test.cpp trainer_test.cpp
  LIBRARIES ringtrain)
