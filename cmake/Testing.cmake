# How tests are declared: GoogleTest for the library, pytest for the program as users run it.

find_package(GTest REQUIRED)
include(GoogleTest)

# The first Python that has what the tests import; a version manager may hide the system's.
find_program(first_python python3 NO_CACHE)
foreach(candidate ${RINGTRAIN_PYTHON} ${first_python} /usr/bin/python3)
  execute_process(COMMAND "${candidate}" -c "import h5py, numpy, pytest"
    RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  if(NOT failed)
    set(RINGTRAIN_PYTHON "${candidate}" CACHE FILEPATH "The Python that runs the tests" FORCE)
    break()
  endif()
endforeach()
if(failed)
  message(FATAL_ERROR "The tests need Python 3 with pytest, h5py and numpy "
    "(Debian: python3-pytest python3-h5py). Install them, or set -DRINGTRAIN_TESTS=OFF.")
endif()

add_custom_target(unit_tests)

# ringtrain_add_gtest(NAME SOURCES ... [LIBRARIES ...] [LABEL unit])
function(ringtrain_add_gtest name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" LABEL "SOURCES;LIBRARIES")
  if(NOT arg_LABEL)
    set(arg_LABEL unit)
  endif()
  add_executable(${name} ${arg_SOURCES})
  if(arg_LABEL STREQUAL unit)
    add_dependencies(unit_tests ${name})
  endif()
  # Optimising assertions takes longer than running them.
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE ringtrain_test_support GTest::gmock_main ${arg_LIBRARIES})
  get_property(first GLOBAL PROPERTY ringtrain_first_gtest)
  if(first)
    target_precompile_headers(${name} REUSE_FROM ${first})
  else()
    ringtrain_precompile(${name} <gmock/gmock.h>)
    set_property(GLOBAL PROPERTY ringtrain_first_gtest ${name})
  endif()
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
    PROPERTIES LABELS ${arg_LABEL} TIMEOUT 300)
endfunction()

# ringtrain_add_pytests(LABEL): each test_*.py in the current folder becomes one CTest test.
function(ringtrain_add_pytests label)
  file(GLOB files CONFIGURE_DEPENDS test_*.py)
  foreach(file ${files})
    get_filename_component(stem "${file}" NAME_WE)
    add_test(NAME ${label}.${stem} COMMAND "${RINGTRAIN_PYTHON}" -B -m pytest -q "${file}")
    set_tests_properties(${label}.${stem} PROPERTIES LABELS ${label} TIMEOUT 900
      ENVIRONMENT "RINGTRAIN_BUILD_DIR=${PROJECT_BINARY_DIR}")
  endforeach()
endfunction()
