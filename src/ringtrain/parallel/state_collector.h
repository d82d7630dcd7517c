#pragma once

#include "ringtrain/comm/communicator.h"
#include "ringtrain/nn/optimizer_state.h"

namespace ringtrain {

/// Brings a sharded optimizer's values to rank 0 an array at a time, so that no rank ever holds
/// them all. Arrays come by parameter, and within one by name.
class StateCollector {
 public:
  StateCollector(const Parameters& parameters, const OptimizerState& state,
                 Communicator& communicator)
      : parameters_(parameters), state_(state), communicator_(communicator) {}

  /// For rank 0.
  std::vector<float> next();
  /// For every rank: does its part for the arrays that are left, wanted or not.
  void finish();

 private:
  bool is_sharded() const;

  const Parameters& parameters_;
  const OptimizerState& state_;
  Communicator& communicator_;
  size_t taken_ = 0;
};

}  // namespace ringtrain
