ringtrain_add_gtest(decode_tests SOURCES search_test.cpp LIBRARIES ringtrain)

# For benchmarks/inference.
add_executable(time_inference EXCLUDE_FROM_ALL "${PROJECT_SOURCE_DIR}/benchmarks/inference.cpp")
target_link_libraries(time_inference PRIVATE ringtrain nlohmann_json::nlohmann_json)
