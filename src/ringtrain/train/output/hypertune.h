#pragma once

#include "ringtrain/train/metrics.h"

namespace ringtrain {

/// Gives an evaluation's objective to Vertex AI, in the file and the format of cloudml-hypertune.
void report_to_hypertune(const std::string& tag, const Measurement& evaluation);

}  // namespace ringtrain
