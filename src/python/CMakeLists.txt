# The Python package. Its library has plain C functions, so one build serves every Python from 3.9
# and every PyTorch, and needs the headers of neither.
add_library(ringtrain_python MODULE binding.cpp)
target_link_libraries(ringtrain_python PRIVATE ringtrain_comm)
target_link_options(ringtrain_python PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
set_target_properties(ringtrain_python PROPERTIES CXX_VISIBILITY_PRESET hidden)

if(SKBUILD)  # The wheel gets the Python files from pyproject.toml.
  install(TARGETS ringtrain_python LIBRARY DESTINATION ringtrain)
  return()
endif()

set(package lib/python/ringtrain)
set_target_properties(ringtrain_python PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${package}")
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/${package}")
file(GLOB entries CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/ringtrain" ringtrain/*)
list(REMOVE_ITEM entries __pycache__)
foreach(entry IN LISTS entries)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/ringtrain/${entry}"
    "${PROJECT_BINARY_DIR}/${package}/${entry}" SYMBOLIC)
endforeach()
