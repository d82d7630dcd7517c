// The conformance suite on whichever plugin RINGTRAIN_CUDA_PLUGIN names.

#include "conformance/gtest_cases.h"
#include "ringtrain/backends/cuda/gpu_choice.h"

namespace ringtrain {
namespace {

// Without the cache, every tensor ends where its block does.
const bool registered = register_conformance_tests("Gpu", [] {
  return choose_gpu(DevicePreference::cuda, 0, 1, {.cache_memory = false}).backend;
});

}  // namespace
}  // namespace ringtrain
