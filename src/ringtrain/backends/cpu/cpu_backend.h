#pragma once

#include <memory>

#include "ringtrain/core/version.h"
#include "ringtrain/device/backend.h"

namespace ringtrain {

/// Whose GEMMs to use. A benchmark's peak GEMM rate is oneDNN's, even where ours are faster.
enum class CpuGemms : uint8_t { fastest, onednn };

/// Reads the RINGTRAIN_CPU_ switches of docs/cpu.md.
std::unique_ptr<Backend> make_cpu_backend(const BackendOptions& options,
                                          CpuGemms gemms = CpuGemms::fastest);

LinkedLibrary linked_onednn();

}  // namespace ringtrain
