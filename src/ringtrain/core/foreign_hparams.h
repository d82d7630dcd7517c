#pragma once

#include <span>
#include <string>
#include <string_view>

#include "ringtrain/core/hparams.h"
#include "ringtrain/core/log.h"

namespace ringtrain {

/// Hyperparameters that tensor2tensor has and ringtrain does not.
struct ForeignHParams {
  std::string_view names;  ///< Separated by spaces. A final * matches any ending.
  /// The values that ask for what ringtrain does anyway, separated by '|'. With "*", no value
  /// matters here, and the user gets a warning.
  std::string_view accepted;
  std::string_view advice;
};

/// Whether `name` is among names that are written as in ForeignHParams.
bool matches_any(std::string_view name, std::string_view names);

/// Returns "name=value,name=value" without those that `known` lacks and the table accepts. Refuses
/// the table's other values with its advice.
std::string without_foreign_hparams(std::string_view assignments, const HParams& known,
                                    std::span<const ForeignHParams> table, Log& log);

}  // namespace ringtrain
