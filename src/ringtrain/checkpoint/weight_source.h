#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "ringtrain/comm/communicator.h"
#include "ringtrain/nn/replica.h"

namespace ringtrain {

/// Stored weights that have been checked against a model's parameters.
class WeightSource {
 public:
  virtual ~WeightSource() = default;
  /// Without padding. Empty for a parameter that is to keep its initial values.
  virtual std::vector<float> read(const Parameter& parameter) const = 0;
};

/// Only rank 0 reads files, so only rank 0 calls `open` and gets its result.
std::unique_ptr<WeightSource> open_on_first_rank(
    Communicator& communicator, const std::function<std::unique_ptr<WeightSource>()>& open);

/// Fills each rank's parts of an array from `values`, which only rank 0 has.
void spread_array(std::span<const float> values, int64_t elements, std::span<const ArrayPart> parts,
                  Backend& backend, Communicator& communicator, const std::string& label);

/// Gives every rank the weights of rank 0's source, one parameter at a time.
void load_weights(const WeightSource* source, const Replica& replica, Communicator& communicator);

}  // namespace ringtrain
