foreach(preloaded disk_quota faulty_storage)
  add_library(${preloaded} MODULE ${preloaded}.cpp)
  target_link_libraries(${preloaded} PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(${preloaded} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/lib")
endforeach()

ringtrain_add_pytests(end_to_end)
