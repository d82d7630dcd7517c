#pragma once

#include <memory>

#include "ringtrain/core/version.h"
#include "ringtrain/device/backend.h"

namespace ringtrain {

/// Whose matrix products to use. A benchmark's ceiling is oneDNN's rate, whichever is faster.
enum class CpuGemms : uint8_t { fastest, onednn };

/// Reads the RINGTRAIN_CPU_ switches of docs/cpu.md.
std::unique_ptr<Backend> make_cpu_backend(const BackendOptions& options,
                                          CpuGemms products = CpuGemms::fastest);

LinkedLibrary linked_onednn();

}  // namespace ringtrain
