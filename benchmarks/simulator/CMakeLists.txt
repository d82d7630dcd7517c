# The engine of benchmarks/simulate. It is the only user of SimGrid, and is left out without it.
find_path(SIMGRID_INCLUDE_DIR simgrid/s4u.hpp)
find_library(SIMGRID_LIBRARY simgrid)
if(NOT SIMGRID_INCLUDE_DIR OR NOT SIMGRID_LIBRARY)
  return()
endif()

add_executable(simulator main.cpp network.cpp rank.cpp)
target_include_directories(simulator SYSTEM PRIVATE "${SIMGRID_INCLUDE_DIR}")
target_link_libraries(simulator PRIVATE ringtrain::comm "${SIMGRID_LIBRARY}")
set_target_properties(simulator PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
