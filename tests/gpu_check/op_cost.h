#pragma once

#include "ringtrain/device/ops/op.h"

/// The least work that an op can do and still keep its contract in device/ops/.
namespace ringtrain::gpu_check {

using namespace ops;

struct OpCost {
  double flops = 0;  ///< Of GEMMs, convolutions and attention only, as in MFU
  double bytes = 0;  ///< Each input is read once, and each output is written once

  OpCost operator+(const OpCost& other) const { return {flops + other.flops, bytes + other.bytes}; }
};

/// Attention's FLOPs depend on the sequences' lengths, which are on the device. So this gives them
/// for one pair of a query and a key.
OpCost cost_of(const Op& op);

/// Counts the pairs that are not masked. It holds the offsets, but none of the op's large tensors.
class AttendedPairs {
 public:
  explicit AttendedPairs(const Attention& op)
      : query_offsets_(op.queries.offsets), key_offsets_(op.keys.offsets), causal_(op.causal) {}

  /// The host waits for the device.
  double count(Backend& backend) const;

 private:
  Tensor query_offsets_;
  Tensor key_offsets_;
  bool causal_;
};

}  // namespace ringtrain::gpu_check
