#include "ringtrain/device/data_sheets.h"

#include <fnmatch.h>

#include <array>

namespace ringtrain {
namespace {

/// NVIDIA's figures in TFLOP/s, without sparsity. fp32 is without tensor cores.
struct DataSheet {
  const char* name_pattern;
  double fp32;
  double bf16;
};

constexpr std::array<DataSheet, 8> data_sheets{{
    {"Tesla V100-SXM2*", 15.7, 0},
    {"Tesla V100-PCIE*", 14, 0},
    {"Tesla T4", 8.1, 0},
    {"NVIDIA A100*", 19.5, 312},
    {"NVIDIA L4", 30.3, 121},
    {"NVIDIA H100 PCIe", 51.2, 756},
    {"NVIDIA H100 80GB HBM3", 66.9, 989.4},
    {"NVIDIA H200", 66.9, 989.4},
}};

}  // namespace

std::optional<double> data_sheet_peak(const std::string& gpu, DType compute, bool allow_tf32) {
  if (gpu.find("MIG") != std::string::npos) return std::nullopt;
  for (const auto& [name_pattern, fp32, bf16] : data_sheets) {
    if (fnmatch(name_pattern, gpu.c_str(), 0) != 0) continue;
    // Every card with bf16 runs TF32 at half that rate.
    const double tflops = compute == DType::bf16 ? bf16 : allow_tf32 && bf16 > 0 ? bf16 / 2 : fp32;
    if (tflops > 0) return tflops * 1e12;
  }
  return std::nullopt;
}

}  // namespace ringtrain
