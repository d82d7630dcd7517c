#pragma once

#include <optional>

#include "gpu_check/op_cost.h"
#include "ringtrain/device/forwarding_backend.h"

namespace ringtrain::gpu_check {

struct TimedCall {
  std::string op;
  OpCost cost;
  double seconds = 0;
};

/// Times each op on the GPU's clock.
class TimedBackend final : public ForwardingBackend {
 public:
  explicit TimedBackend(Backend& gpu) : ForwardingBackend(gpu), gpu_(gpu) {}

  /// The ops since the last call. Call it after every step, while the batch is still on the GPU.
  std::vector<TimedCall> take_calls();

 private:
  struct Queued {
    TimedCall call;
    std::optional<AttendedPairs> pairs;  ///< If present, the call's FLOPs are those of one pair
  };

  void execute(const Op& op) override;

  Backend& gpu_;
  std::vector<Queued> queued_;
  std::vector<std::unique_ptr<Timer>> timers_;  ///< In the order of `queued_`; kept for reuse
};

}  // namespace ringtrain::gpu_check
