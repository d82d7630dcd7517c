ringtrain_add_gtest(data_tests
  SOURCES batch_plan_test.cpp dataset_test.cpp external_shuffle_test.cpp hdf5_test.cpp
    mnist_problem_test.cpp readers_test.cpp stream_plan_test.cpp text_problems_test.cpp
    vocabulary_test.cpp
  LIBRARIES ringtrain fuzz_invariants HDF5::HDF5 LibArchive::LibArchive ZLIB::ZLIB Threads::Threads)

# A program of its own, because it replaces the C library's locking functions.
ringtrain_add_gtest(file_locks_tests SOURCES file_locks_test.cpp LIBRARIES ringtrain HDF5::HDF5)
set_target_properties(file_locks_tests PROPERTIES ENABLE_EXPORTS ON)

# It measures time, so no test runs it. See docs/data.md.
add_executable(input_cost EXCLUDE_FROM_ALL "${PROJECT_SOURCE_DIR}/benchmarks/input_cost.cpp")
target_link_libraries(input_cost PRIVATE ringtrain)
set_target_properties(input_cost PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
