#pragma once

#include "ringtrain/nn/optimizer.h"

namespace ringtrain {

/// What a strategy does in the step of a DistributedOptimizer, which checks the order of the calls.
class GradientSum {
 public:
  virtual ~GradientSum() = default;

  /// The parts of the flat buffers that this rank updates.
  virtual std::vector<FlatRange> own_ranges() const = 0;

  /// It first winds up a step that an exception interrupted before update().
  virtual void begin_step(int64_t step) = 0;
  /// Called only during the last backward pass of a step.
  virtual void send_ready() = 0;
  virtual void send_rest() = 0;
  /// Waits for the sums, and has the optimizer apply them.
  virtual void update(Optimizer& optimizer) = 0;
  /// See GradientExchange::drain().
  virtual void drain() = 0;
};

}  // namespace ringtrain
