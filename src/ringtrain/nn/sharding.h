#pragma once

#include "ringtrain/device/backend.h"

namespace ringtrain {

class Model;
struct Parameter;

/// Stands for the ops before, between and after a model's blocks.
constexpr int outside_blocks = -1;

/// Follows a Tape from one outermost Tape::block() to the next. The first block is block 0.
class BlockObserver {
 public:
  virtual ~BlockObserver() = default;

  virtual void begin_forward(int block) = 0;
  virtual void begin_backward(int block) = 0;
  /// An op has read the parameter. `in_fp32` is set for a matrix that it does not take rounded.
  virtual void use(const Parameter& parameter, int block, bool in_fp32) = 0;
};

/// Keeps only a shard of the parameters, and makes a block's weights whole while the block runs.
class Sharding : public BlockObserver {
 public:
  /// Takes the place of Parameters::allocate(). Returns the flat buffers of the trained shards.
  struct Shards {
    Tensor weights;
    Tensor gradients;
  };
  virtual Shards allocate(Model& model, DType compute) = 0;

  /// These two enclose a forward pass and, in training, its backward pass.
  virtual void begin_pass(bool training) = 0;
  virtual void end_pass() = 0;
  /// The shards have changed, so the weights that were gathered from them are out of date.
  virtual void forget_gathered() = 0;
};

}  // namespace ringtrain
