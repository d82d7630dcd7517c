add_executable(tokenize tokenize.cpp)
target_link_libraries(tokenize PRIVATE ringtrain nlohmann_json::nlohmann_json)
target_compile_options(tokenize PRIVATE -O0)
set_target_properties(tokenize PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")

# One test for all files, because importing transformers takes longer than most of them.
add_test(NAME hugging_face.all
  COMMAND "${PROJECT_SOURCE_DIR}/scripts/transformers-python" -m pytest -q "${CMAKE_CURRENT_SOURCE_DIR}")
set_tests_properties(hugging_face.all PROPERTIES LABELS hugging_face TIMEOUT 1500 SKIP_RETURN_CODE 77
  COST 500 ENVIRONMENT "RINGTRAIN_BUILD_DIR=${PROJECT_BINARY_DIR}")
