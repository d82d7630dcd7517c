#pragma once

#include "ringtrain/comm/communicator.h"
#include "ringtrain/parallel/device_settings.h"

namespace ringtrain {

/// Moves a device's gradients and weights between the ranks, in place, while its ops go on.
class GradientExchange {
 public:
  /// The last two cut the values into one equal block for each rank.
  enum class Pattern : uint8_t { allreduce, reduce_scatter, allgather };

  virtual ~GradientExchange() = default;

  /// Once the ops that fill `values` are queued. All ranks start the same, in the same order.
  virtual void start(Pattern pattern, const Tensor& values, const std::string& label) = 0;
  virtual void poll() {}
  /// Ops that are queued after this see the results of all that was started.
  virtual void hand_over() = 0;
  /// The same, for the last time in a step.
  virtual void finish() { hand_over(); }
  /// Call this before the host waits for the device: it names any rank that holds the sums up.
  virtual void drain() {}
};

std::unique_ptr<GradientExchange> make_gradient_exchange(Allreduce allreduce, Backend& backend,
                                                         Communicator& communicator);

}  // namespace ringtrain
