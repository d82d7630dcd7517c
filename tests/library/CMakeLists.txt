# The same checks twice: on host memory, and on the emulated GPU's.
add_library(library_checks OBJECT against_mpi.cpp main.cpp mistakes.cpp unwinding.cpp)
target_link_libraries(library_checks PUBLIC ringtrain::comm MPI::MPI_CXX)
target_include_directories(library_checks PUBLIC "${PROJECT_SOURCE_DIR}/tests")
target_compile_options(library_checks PRIVATE -O1)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
add_executable(library_on_host host_array.cpp)
target_link_libraries(library_on_host PRIVATE library_checks)
if(TARGET gpu_emulator)
  add_executable(library_on_gpu gpu_array.cpp)
  target_link_libraries(library_on_gpu PRIVATE library_checks gpu_emulator)
  add_dependencies(library_on_gpu ringtrain_cuda_emulated)
endif()

add_executable(interrupted_steps interrupted_steps.cpp)
target_link_libraries(interrupted_steps PRIVATE ringtrain)
target_compile_options(interrupted_steps PRIVATE -O1)

ringtrain_add_pytests(mpi)
