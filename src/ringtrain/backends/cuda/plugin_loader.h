#pragma once

#include <string>

#include "ringtrain/backends/cuda/plugin.h"

namespace ringtrain {

/// Loads RINGTRAIN_CUDA_PLUGIN, or else the plugin beside libringtrain_compute.so, for the rest of
/// the process. Refuses with the cause and the fix if it cannot.
const CudaPlugin& load_cuda_plugin();

/// False where the plugin would only find that there is no driver. Asking is far cheaper than
/// loading cuBLAS.
bool cuda_plugin_may_work();

/// The file of the NVIDIA driver's library; empty if there is none.
std::string driver_path();
std::string missing_driver_problem();

/// The file of the loaded library that holds `address`.
std::string library_holding(const void* address);

}  // namespace ringtrain
