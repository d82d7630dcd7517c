#pragma once

#include "ringtrain/comm/communicator.h"
#include "ringtrain/parallel/device_settings.h"

namespace ringtrain {

/// Moves a device's gradients and weights between the ranks, in place, while its ops keep running.
class GradientExchange {
 public:
  /// Reduce-scatter and all-gather divide the values into one equal block per rank.
  enum class Pattern : uint8_t { allreduce, reduce_scatter, allgather };

  virtual ~GradientExchange() = default;

  /// Call this after the ops that fill `values` are queued. All ranks must start the same
  /// collectives in the same order.
  virtual void start(Pattern pattern, const Tensor& values, const std::string& label) = 0;
  virtual void poll() {}
  /// Ops that are queued after this call see the results of all started collectives.
  virtual void hand_over() = 0;
  /// Replaces the last hand_over() of a step.
  virtual void finish() { hand_over(); }
  /// Ends the job, by the next step at the latest, if the ranks pass different labels. Only NCCL
  /// needs this, because the other collectives compare their own labels.
  virtual void compare_step(const std::string& /*label*/) {}
  /// Call this before the host waits for the device. If a rank delays the collectives, the watchdog
  /// can name it during this wait.
  virtual void drain() {}
};

std::unique_ptr<GradientExchange> make_gradient_exchange(AllreduceAlgorithm allreduce,
                                                         Backend& backend,
                                                         Communicator& communicator);

}  // namespace ringtrain
