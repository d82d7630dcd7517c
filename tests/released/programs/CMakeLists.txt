cmake_minimum_required(VERSION 3.22)
project(released_programs LANGUAGES CXX)

find_package(ringtrain 0.1 REQUIRED)
foreach(name collectives own_mpi layers_and_ops own_names own_loop own_program)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE ringtrain::ringtrain)
endforeach()

find_package(MPI REQUIRED COMPONENTS CXX)
target_link_libraries(own_mpi PRIVATE MPI::MPI_CXX)
