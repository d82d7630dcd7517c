#include "fuzz/invariants.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ringtrain::check_token_file(ringtrain::fuzzed_bytes(data, size));
  return 0;
}
