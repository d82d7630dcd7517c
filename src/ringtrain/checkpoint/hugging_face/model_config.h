#pragma once

#include <string>

#include "ringtrain/core/hparams.h"
#include "ringtrain/device/dtype.h"

namespace ringtrain {

/// Hugging Face's config.json, in our terms.
struct ModelConfig {
  using TokenIds = std::map<std::string, int32_t>;  ///< By names such as "eos_token_id"

  /// Refuses by name an architecture or an option that we do not implement. `source` names the
  /// file.
  static ModelConfig parse(std::string_view text, const std::string& source);
  /// The file for these hyperparameters, whose `vocab_size` must not be zero.
  std::string json(const TokenIds& ids, DType dtype) const;

  std::string model;
  HParams::Values hparams;
};

}  // namespace ringtrain
