#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "ringtrain/nn/sharding.h"

namespace ringtrain {

struct Initializer {
  enum class Kind : uint8_t { constant, uniform, normal };

  static Initializer constant(double value) { return {Kind::constant, value}; }
  static Initializer normal(double deviation) { return {Kind::normal, deviation}; }
  /// Uniform, with a variance of `gain` over the mean of the fans.
  static Initializer glorot(int64_t fan_in, int64_t fan_out, double gain = 1);

  Kind kind = Kind::constant;
  double scale = 0;
};

/// Consecutive elements of an array, which a device keeps in place of all of it.
struct ArrayPart {
  int64_t first = 0;
  Tensor values;  ///< Flat

  /// `from` holds the array's elements from `start` on. Those outside this part are ignored.
  void write(Backend& backend, int64_t start, std::span<const float> from) const;
};

struct Parameter {
  std::string name;
  Shape shape;  ///< As checkpoints store it
  Initializer initializer;
  int64_t stored_rows = 0;  ///< Rows beyond the shape's are padding, and stay zero

  // Set by Parameters::allocate(); the tensors have `stored_rows`.
  int64_t offset = 0;  ///< In the flat buffers
  int64_t extent = 0;  ///< Up to the next parameter's offset
  Tensor weight;
  Tensor compute_weight;  ///< `weight` in the compute type
  Tensor gradient;

  int pending_uses = 0;       ///< Backward ops that have yet to add to the gradient
  bool has_gradient = false;  ///< Until the step's first write, `gradient` holds leftovers

  /// A frozen parameter has no gradient, no optimizer state and no place in the flat buffers. A
  /// frozen matrix also has no fp32 copy: its `weight` is its `compute_weight`.
  bool is_frozen = false;
  bool needs_fp32 = false;  ///< For a matrix that its op takes only in fp32, even if it is frozen

  // Set by a Sharding. `offset` and `extent` then describe the shard, and the three tensors above
  // are valid only during a pass: within `block`, if the parameter has one.
  ArrayPart shard{};
  int block = outside_blocks;

  bool is_matrix() const { return shape.sizes().size() > 1; }
  Shape stored_shape() const { return shape.with_rows(stored_rows); }
  /// The one type in which the parameter is kept if it is frozen.
  DType frozen_type(DType compute) const {
    return is_matrix() && !needs_fp32 ? compute : DType::fp32;
  }
  /// Biases and gains do not.
  bool decays() const { return is_matrix(); }
  /// The values that this device keeps, without padding: its shard, or else all of them.
  ArrayPart kept() const;
  /// The initial values from `first` on. They depend on the seed and the name, and on nothing else.
  std::vector<float> initial_values(uint64_t seed, int64_t first, int64_t count) const;
  /// This parameter's part of any buffer with the flat layout, without padding.
  Tensor within(const Tensor& flat) const { return flat.slice(offset, shape); }
  /// `weight` without padding.
  Tensor values() const { return weight.slice(0, shape); }
  /// Sets kept(), given all values. Parameters::round_weights() must follow.
  void write(Backend& backend, const std::vector<float>& from) const;
  /// For a backward op: the step's first write overwrites, so nothing is zeroed first. Its tensor
  /// is absent if the parameter is frozen.
  Destination gradient_destination();
  /// The same for an op that always writes the gradient. A frozen parameter's is thrown away.
  Destination gradient_or_scratch(Backend& backend);
  /// For a parameter that the loss does not depend on.
  void add_zero_gradient(Backend& backend);
};

/// Where the flat buffers come from.
struct FlatMemory {
  enum class Role : uint8_t { weights, bf16_weights, gradients, rounded_weights = bf16_weights };

  /// They are padded so that they can be cut into this many equal, aligned parts.
  int64_t parts = 1;
  /// Gives zeros. Without it, the backend does.
  std::function<Tensor(Role role, DType dtype, int64_t elements)> allocate;
  /// If it is given, a Replica uses it in place of the other two.
  std::shared_ptr<Sharding> sharding{};
};

/// A model's parameters. They lie in flat buffers, last declared first: a model declares them in
/// the order of use, so this is the order in which their gradients become ready.
class Parameters {
 public:
  /// In elements. Tensor cores want their operands on 128-byte boundaries, in bf16 too.
  static constexpr int64_t alignment = 64;

  Parameters() = default;
  Parameters(const Parameters&) = delete;
  Parameters& operator=(const Parameters&) = delete;
  ~Parameters() = default;

  /// Takes no memory yet. The stored rows are rounded up to `rows_multiple`.
  Parameter& declare(std::string name, Shape shape, Initializer initializer,
                     int64_t rows_multiple = 1);
  /// Whether the parameters that are declared from now on are frozen. Returns the last setting.
  bool declare_as_frozen(bool frozen) { return std::exchange(declares_frozen_, frozen); }

  /// Of the trained parameters, without padding.
  int64_t count() const;
  int64_t frozen_count() const;
  /// The trained ones, in the order of the flat buffers.
  std::deque<Parameter>& all() { return all_; }
  const std::deque<Parameter>& all() const { return all_; }
  std::deque<Parameter>& frozen() { return frozen_; }
  const std::deque<Parameter>& frozen() const { return frozen_; }
  /// The trained ones, and then the frozen ones.
  std::vector<const Parameter*> trained_and_frozen() const;
  /// Makes initialize() skip the random draws for parameters whose values will be loaded.
  void will_load(const std::function<bool(const Parameter&)>& is_loaded);

  void allocate(Backend& backend, DType compute, const FlatMemory& memory = {});
  /// `model` is the one that has these parameters. The flat buffers then hold only shards.
  void allocate(std::shared_ptr<Sharding> sharding, Model& model, DType compute);
  /// Null unless the parameters are fully sharded.
  const std::shared_ptr<Sharding>& sharding() const { return sharding_; }
  /// Gives each parameter its Parameter::initial_values().
  void initialize(Backend& backend, uint64_t seed);
  /// Call this after writing to weights directly.
  void round_weights(Backend& backend) const;
  void forget_gradients();

  const Tensor& weights() const { return weights_; }
  /// Absent in fp32, and for shards, which are rounded as they are gathered.
  const Tensor& bf16_weights() const { return bf16_weights_; }
  /// The released name of bf16_weights().
  const Tensor& rounded_weights() const { return bf16_weights_; }
  const Tensor& gradients() const { return gradients_; }

 private:
  void allocate_frozen(Backend& backend, DType compute);

  std::deque<Parameter> all_;
  std::deque<Parameter> frozen_;
  bool declares_frozen_ = false;
  Tensor weights_;
  Tensor bf16_weights_;
  Tensor gradients_;
  std::shared_ptr<Sharding> sharding_;
};

/// A new tensor of zeros.
Tensor zeros(Backend& backend, DType dtype, Shape shape);

}  // namespace ringtrain
