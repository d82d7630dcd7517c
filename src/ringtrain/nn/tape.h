#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "ringtrain/nn/parameters.h"

namespace ringtrain {

/// Where the backward pass gathers the gradient of one activation. Copies share the place. It is
/// apart from the value, so that a backward op keeps alive only the values that it needs.
///
/// It never writes to a tensor that something else can still read, but copies that first.
class Gradient {
 public:
  /// One that nobody wants, as for the model's input.
  Gradient() = default;
  explicit Gradient(const Tensor& like)
      : sum_(std::make_shared<Sum>()), dtype_(like.dtype()), shape_(like.shape()) {}

  bool is_wanted() const { return sum_ != nullptr; }
  /// Whether no backward op has given it anything so far.
  bool is_zero() const { return !sum_ || !sum_->tensor; }

  /// For an op that can overwrite or add. Its tensor is absent if the gradient is not wanted.
  Destination destination(Backend& backend) const;
  /// For an op that can only overwrite: it fills fresh(), and passes that to add().
  Tensor fresh(Backend& backend) const { return backend.allocate(dtype_, shape_); }
  /// The same `part` may be added to several gradients.
  void add(Backend& backend, const Tensor& part) const;
  /// Hands over the finished sum, which the caller may overwrite.
  Tensor take(Backend& backend) const;
  /// The same for a caller that only reads it, which never needs a copy.
  Tensor take_to_read(Backend& backend) const;

  Gradient reshaped(Shape shape) const;

  bool operator==(const Gradient&) const = default;

 private:
  struct Sum {
    Tensor tensor;
    bool may_be_shared = false;  ///< It came through add(), and has not been written since
  };

  std::shared_ptr<Sum> sum_;
  DType dtype_ = DType::fp32;
  Shape shape_;
};

/// The tensor itself if nothing else can read it, and otherwise a copy.
Tensor writable(Backend& backend, Tensor tensor);

/// An activation.
struct Variable {
  Tensor value;
  Gradient gradient;
};

/// Records each op's backward step while the forward pass runs, and then runs them in reverse.
class Tape {
 public:
  using Recipe = std::function<Tensor(Backend&)>;

  /// Training, with gradients scaled by `loss_scale`; or, if that is zero, evaluation.
  Tape(Backend& backend, DType compute, float loss_scale)
      : backend_(backend), compute_(compute), loss_scale_(loss_scale) {}

  Backend& backend() const { return backend_; }
  DType compute_type() const { return compute_; }
  float loss_scale() const { return loss_scale_; }
  bool training() const { return loss_scale_ != 0; }

  /// A new activation, for an op to fill.
  Variable output(DType dtype, Shape shape) const;
  /// Dropout with a mask that no other op has; none in evaluation.
  Dropout dropout(float rate, const Tensor& row_keys);
  /// `uses` are the parameters whose gradients `step` writes; null and frozen ones are skipped.
  void record(std::vector<Parameter*> uses, std::function<void(Backend&)> step);
  /// The same for an op with one output, whose gradient the step is given to read. The step does
  /// not run if the loss does not depend on the output, or if nothing wants a gradient from it.
  void record(const Variable& output, std::initializer_list<Gradient> inputs,
              std::vector<Parameter*> uses,
              std::function<void(Backend&, Tensor output_gradient)> step);

  /// For an op that takes a parameter which it does not pass to record(), or that takes a matrix's
  /// `weight` only in fp32. Full sharding must know of both.
  void note_use(const Parameter& parameter, bool in_fp32 = false) const;

  /// Runs one of a model's repeated blocks. `body` returns every activation that later ops use.
  /// Full sharding gathers the matrices that only this block uses just ahead of it.
  /// With recomputation the tape keeps only `body`, and runs it again in the backward pass. So it
  /// must capture its inputs by value, and must not contain the loss.
  std::vector<Variable> block(const std::function<std::vector<Variable>(Tape&)>& body);
  /// Turns on activation recomputation, which gives the same bits with less memory.
  void recompute_blocks() { recomputes_ = training(); }
  bool recomputes_blocks() const { return recomputes_; }
  int64_t blocks_to_recompute() const;
  /// From now on, a linear layer does not save an input that has a recipe, but computes it again in
  /// the backward pass. That gives the same bits with less memory, for one more pass over it.
  void use_recipes() { uses_recipes_ = training() && !recomputes_; }
  /// For an op that can compute its output again from the tensors that its backward step keeps.
  void offer_recipe(const Tensor& output, Recipe recipe);
  /// Empty unless `value` is the output that was offered last.
  Recipe recipe_for(const Tensor& value) const;
  /// Null for none.
  void set_observer(BlockObserver* observer) { observer_ = observer; }

  /// Frees activations as it goes. `after_op` can start on the gradients that have become ready.
  void backward(const std::function<void()>& after_op);

 private:
  struct Entry {
    std::vector<Parameter*> uses;
    std::function<void(Backend&)> step;
    std::function<void(Tape&)> replay;  ///< In place of a step: records a block's entries again
  };

  std::vector<Variable> run_or_keep(const std::function<std::vector<Variable>(Tape&)>& body);
  void note_uses(const std::vector<Parameter*>& uses) const;
  void add_entry(std::vector<Parameter*> uses, std::function<void(Backend&)> step);

  Backend& backend_;
  DType compute_;
  float loss_scale_;
  bool recomputes_ = false;
  bool uses_recipes_ = false;
  Tensor offered_;  ///< While this shares it, no op overwrites it.
  Recipe recipe_;
  uint32_t dropout_sites_ = 0;
  std::vector<Entry> entries_;
  BlockObserver* observer_ = nullptr;
  int blocks_begun_ = 0;
  int block_ = outside_blocks;
};

}  // namespace ringtrain
