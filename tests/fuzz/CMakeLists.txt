add_library(fuzz_invariants STATIC invariants.cpp language_model_invariants.cpp)
target_link_libraries(fuzz_invariants PUBLIC ringtrain ringtrain_test_support)

# scripts/fuzz links these with libFuzzer. They are compiled here so that they cannot go stale.
file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzzer.cpp)
add_library(fuzzers OBJECT ${fuzzers})
target_link_libraries(fuzzers PRIVATE fuzz_invariants)
