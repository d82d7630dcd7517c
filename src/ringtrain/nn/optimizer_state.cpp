#include "ringtrain/nn/optimizer_state.h"

#include <algorithm>

#include "ringtrain/core/error.h"
#include "ringtrain/device/transfer.h"

namespace ringtrain {

FlatRange FlatRange::overlap(FlatRange other) const {
  const int64_t first = std::max(offset, other.offset);
  return {first, std::max<int64_t>(std::min(end(), other.end()) - first, 0)};
}

Shape OptimizerState::shape_of(const std::string& name, const Parameter& parameter) {
  return name == factors ? Shape{parameter.shape.rows() + parameter.shape.columns()}
                         : parameter.shape;
}

OptimizerState::OptimizerState(Backend& backend, const Parameters& parameters,
                               std::vector<std::string> names, std::vector<FlatRange> ranges)
    : backend_(&backend), names_(std::move(names)), ranges_(std::move(ranges)) {
  int64_t held = 0;
  for (const FlatRange& range : ranges_) {
    starts_.push_back(held);
    held += range.count;
  }
  if (names_[0] == factors) {
    require(held == parameters.weights().elements() && !parameters.sharding(),
            "Adafactor cannot be sharded");
    for (const Parameter& parameter : parameters.all()) {
      factors_[parameter.name] = zeros(backend, DType::fp32, shape_of(factors, parameter));
    }
    return;
  }
  for (const std::string& name : names_) buffers_[name] = zeros(backend, DType::fp32, {held});
}

Tensor OptimizerState::at(const std::string& name, size_t range, FlatRange part) const {
  return buffers_.at(name).slice(starts_[range] + part.offset - ranges_[range].offset,
                                 {part.count});
}

std::vector<float> OptimizerState::read(const std::string& name, const Parameter& parameter) const {
  std::vector<float> values(static_cast<size_t>(shape_of(name, parameter).elements()));
  for (const ArrayPart& part : parts_of(name, parameter)) {
    read_tensor(*backend_, part.values, values.data() + part.first);
  }
  return values;
}

void OptimizerState::write(const std::string& name, const Parameter& parameter,
                           std::span<const float> values) const {
  for (const ArrayPart& part : parts_of(name, parameter)) part.write(*backend_, 0, values);
}

std::vector<ArrayPart> OptimizerState::parts_of(const std::string& name,
                                                const Parameter& parameter) const {
  if (name == factors) return {{0, factors_of(parameter)}};
  const ArrayPart kept = parameter.kept();
  std::vector<ArrayPart> parts;
  for (size_t range = 0; range < ranges_.size(); ++range) {
    const FlatRange part = ranges_[range].overlap({parameter.offset, kept.values.elements()});
    if (part.count == 0) continue;
    parts.push_back({kept.first + part.offset - parameter.offset, at(name, range, part)});
  }
  return parts;
}

}  // namespace ringtrain
