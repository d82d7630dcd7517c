ringtrain_add_gtest(comm_tests SOURCES collectives_test.cpp failures_test.cpp node_memory_test.cpp
  large_job_test.cpp LIBRARIES ringtrain)

add_executable(mpi_scenarios mpi_scenarios.cpp)
target_link_libraries(mpi_scenarios PRIVATE ringtrain::comm ringtrain_test_support)
set_target_properties(mpi_scenarios PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
add_subdirectory("${PROJECT_SOURCE_DIR}/benchmarks/simulator" simulator)
ringtrain_add_pytests(mpi)

# For benchmarks/allreduce.
add_executable(heap_allreduce EXCLUDE_FROM_ALL "${PROJECT_SOURCE_DIR}/benchmarks/heap_allreduce.cpp")
target_link_libraries(heap_allreduce PRIVATE ringtrain::comm)
add_executable(mpi_allreduce EXCLUDE_FROM_ALL "${PROJECT_SOURCE_DIR}/benchmarks/peers/mpi_allreduce.cpp")
target_link_libraries(mpi_allreduce PRIVATE MPI::MPI_CXX)
