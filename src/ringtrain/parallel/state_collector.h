#pragma once

#include "ringtrain/comm/communicator.h"
#include "ringtrain/nn/optimizer_state.h"

namespace ringtrain {

/// Gathers a sharded optimizer's state on rank 0 one array at a time, so that no rank ever holds
/// all of it. The arrays are ordered by parameter, and then by name.
class StateCollector {
 public:
  StateCollector(const Parameters& parameters, const OptimizerState& state,
                 Communicator& communicator)
      : parameters_(parameters), state_(state), communicator_(communicator) {}

  /// Returns the next array. Only rank 0 calls this.
  std::vector<float> next();
  /// Every rank calls this, to take part in the collectives for all remaining arrays. After it,
  /// next() starts from the first array again.
  void finish();

 private:
  bool is_sharded() const;

  const Parameters& parameters_;
  const OptimizerState& state_;
  Communicator& communicator_;
  size_t taken_ = 0;
};

}  // namespace ringtrain
