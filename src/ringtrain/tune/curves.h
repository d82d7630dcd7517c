#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "ringtrain/core/files.h"

namespace ringtrain {

using Curve = std::map<int64_t, double>;  ///< By step

/// The scalars that a trial has reported so far, in TensorBoard's event files anywhere below its
/// folder, or in cloudml-hypertune's file.
class Curves {
 public:
  static constexpr const char* hypertune_file = "hypertune.metrics";

  explicit Curves(const Path& folder);

  /// A tag may be given with or without "/targets", and may begin with its file's folder. If
  /// several folders have the tag, an evaluation folder is preferred. The curve is empty if none
  /// has it.
  Curve find(const std::string& tag) const;
  bool has_evaluation_of(const std::string& tag) const;
  std::vector<std::string> tags() const;

 private:
  std::map<std::string, std::map<std::string, Curve>> curves_;  ///< By tag, and then by folder
};

std::string without_targets(const std::string& tag);

/// The median rule (Golovin and others, 2017): whether a trial's best value is worse than the
/// median of the completed trials' means up to the same step.
bool is_below_median(const Curve& own, std::span<const Curve> completed, bool maximize);

}  // namespace ringtrain
