#pragma once

#include <map>
#include <string>

#include "ringtrain/nn/parameters.h"

namespace ringtrain {

/// A run of elements in the parameters' flat buffers.
struct FlatRange {
  int64_t offset = 0;
  int64_t count = 0;

  int64_t end() const { return offset + count; }
  /// With a count of zero if the two have nothing in common.
  FlatRange overlap(FlatRange other) const;
  /// Absent if `flat` is.
  Tensor within(const Tensor& flat) const { return flat ? flat.slice(offset, {count}) : Tensor(); }
};

/// The values that an optimizer keeps for each weight in some ranges of the flat buffers.
class OptimizerState {
 public:
  /// The name of Adafactor's array, which has a value for each row and then for each column.
  static constexpr const char* factors = "factors";
  static Shape shape_of(const std::string& name, const Parameter& parameter);

  OptimizerState() = default;
  /// All zeros.
  OptimizerState(Backend& backend, const Parameters& parameters, std::vector<std::string> names,
                 std::vector<FlatRange> ranges);

  const std::vector<std::string>& names() const { return names_; }
  const std::vector<FlatRange>& ranges() const { return ranges_; }
  /// The values for a part of one range.
  Tensor at(const std::string& name, size_t range, FlatRange part) const;
  const Tensor& factors_of(const Parameter& parameter) const { return factors_.at(parameter.name); }
  /// What is held here of a parameter's values.
  std::vector<ArrayPart> parts_of(const std::string& name, const Parameter& parameter) const;

  // These take all of a parameter's values, without padding, and wait for the device.

  /// Zeros stand for what is not held here.
  std::vector<float> read(const std::string& name, const Parameter& parameter) const;
  void write(const std::string& name, const Parameter& parameter,
             std::span<const float> values) const;

 private:
  Backend* backend_ = nullptr;
  std::vector<std::string> names_;
  std::vector<FlatRange> ranges_;
  std::vector<int64_t> starts_;  ///< Of the ranges in the buffers, where they lie end to end
  std::map<std::string, Tensor> buffers_;
  std::map<std::string, Tensor> factors_;  ///< By parameter
};

}  // namespace ringtrain
