#pragma once

#include "ringtrain/health/diagnosis.h"
#include "ringtrain/parallel/open_device.h"

namespace ringtrain {

/// Measures this job's devices and links, and diagnoses them. Every rank gets the same result.
Diagnosis survey_job(const OpenDevice& device, DType compute, const DiagnosisSettings& settings,
                     Communicator& communicator);

}  // namespace ringtrain
