#pragma once

#include <string>
#include <vector>

#include "ringtrain/core/hparams.h"
#include "ringtrain/core/log.h"

namespace ringtrain {

/// Applies the values of --hparams, which may be written for tensor2tensor. Its names and values
/// are translated where ringtrain has an equivalent, and refused with advice where it has none.
void apply_user_hparams(HParams& hparams, const std::vector<std::string>& flags,
                        const std::string& model, Log& log);

}  // namespace ringtrain
