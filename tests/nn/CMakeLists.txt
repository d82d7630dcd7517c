ringtrain_add_gtest(nn_tests
  SOURCES composition_test.cpp fusion_test.cpp loss_test.cpp schedule_test.cpp tape_test.cpp)
