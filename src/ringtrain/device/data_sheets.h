#pragma once

#include <optional>
#include <string>

#include "ringtrain/device/dtype.h"

namespace ringtrain {

/// The dense peak in FLOP/s that NVIDIA gives for the GPU of this name, if we know it.
std::optional<double> data_sheet_peak(const std::string& gpu, DType compute,
                                      bool allow_tf32 = false);

}  // namespace ringtrain
