ringtrain_add_gtest(bench_tests
  SOURCES known_collective_test.cpp known_sum_test.cpp links_result_test.cpp scaling_test.cpp
  LIBRARIES ringtrain)
