#pragma once

#include <any>
#include <map>

#include "ringtrain/core/random.h"
#include "ringtrain/nn/layers.h"

/// Draws the ops of a RandomGraph, which runs them.
namespace ringtrain::conformance::graph {

constexpr float epsilon = 0.1F;  // Keeps the norms of a few elements well conditioned.

/// What the ops of one forward pass see.
struct Pass {
  Tape& tape;
  Tensor row_keys;
  Sequences sequences;
  std::vector<Variable> values;

  Dropout dropout(float rate) const { return tape.dropout(rate, row_keys); }
};

using Step = std::function<Variable(Pass&)>;

/// An operand: an earlier value, by its number.
struct Value {
  size_t index;
  Shape shape;

  const Variable& operator()(const Pass& pass) const { return pass.values[index]; }
  bool is_image() const { return shape.sizes().size() == 4; }
  int64_t side() const { return std::min(shape[1], shape[2]); }
};

/// Draws the ops. Each of its op functions adds one, unless the value `x` does not suit it.
class Builder {
 public:
  Builder(uint64_t seed, bool smooth) : random_(seed), smooth_(smooth) {}

  int64_t between(int64_t first, int64_t last) {
    return first + static_cast<int64_t>(random_.below(last - first + 1));
  }
  bool coin() { return between(0, 1) == 1; }

  void add_input(const Shape& shape) { values.push_back({0, shape}); }

  void add_ops(bool has_sequences) {
    has_sequences_ = has_sequences;
    const size_t count = between(3, 12);
    while (steps.size() < count || parameters.all().empty() || values.back().shape.columns() < 2) {
      const auto& [name, add_op] = kinds()[between(0, std::ssize(kinds()) - 1)];
      name_ = name;
      (this->*add_op)(between(0, 2) > 0 ? values.back()
                                        : values[between(0, std::ssize(values) - 1)]);
    }
  }

  using Kinds = std::vector<std::pair<std::string, void (Builder::*)(Value)>>;
  static const Kinds& kinds() {
    static const Kinds all{{"dense", &Builder::dense},
                           {"conv", &Builder::conv},
                           {"pooled_conv", &Builder::pooled_conv},
                           {"pool", &Builder::pool},
                           {"global_pool", &Builder::global_pool},
                           {"flatten", &Builder::flat},
                           {"activate", &Builder::activation},
                           {"dropout", &Builder::drop},
                           {"add", &Builder::sum},
                           {"multiply", &Builder::product},
                           {"scale", &Builder::scale},
                           {"to_fp32", &Builder::widen},
                           {"concatenate", &Builder::join},
                           {"layer_norm", &Builder::norm<LayerNorm>},
                           {"rms_norm", &Builder::norm<RmsNorm>},
                           {"group_norm", &Builder::group},
                           {"residual_stream", &Builder::stream},
                           {"attention", &Builder::attend}};
    return all;
  }

  Parameters parameters;
  std::vector<Value> values;
  std::vector<Step> steps;
  std::string listing;

 private:
  template <class... Details>
  void emit(const Shape& shape, Step step, const Details&... details) {
    listing += concat("\n", name_, '(', details..., ") = v", values.size(), ' ', shape);
    values.push_back({values.size(), shape});
    steps.push_back(std::move(step));
  }

  /// Mostly the layer that was last made with this key, if there is one.
  template <class Layer, class... Arguments>
  std::shared_ptr<Layer> layer(const std::string& key, Arguments... arguments) {
    std::any& known = layers_[name_ + key];
    if (known.has_value() && between(0, 3) > 0) {
      listing += "\nreused layer in:";
    } else {
      known =
          std::make_shared<Layer>(parameters, concat(name_, parameters.all().size()), arguments...);
    }
    return std::any_cast<std::shared_ptr<Layer>>(known);
  }

  Activation any_activation() {
    const auto drawn = static_cast<Activation>(coin() ? between(0, 1) : between(0, 6));
    return smooth_ && drawn == Activation::relu ? Activation::silu : drawn;
  }
  float any_rate() { return coin() ? 0.25F : 0; }
  /// Often the same as `width`, so that sums and second uses of a layer fit.
  int64_t any_width(int64_t width) { return coin() && width <= 8 ? width : between(1, 8); }

  /// A value of which `fits` approves; it approves of one at least.
  Value any_value(const std::function<bool(const Shape&)>& fits) {
    std::vector<Value> fitting = values;
    std::erase_if(fitting, [&](const Value& value) { return !fits(value.shape); });
    return fitting[between(0, std::ssize(fitting) - 1)];
  }
  Value any_like(const Value& x) {
    return any_value([&](const Shape& shape) { return shape == x.shape; });
  }

  void dense(Value x) {
    const int64_t in = x.shape.columns();
    const int64_t out = any_width(in);
    const auto made = layer<Dense>(concat(in, ' ', out), in, out, Dense::Options{.bias = coin()});
    const Activation activation = any_activation();
    const float rate = any_rate();
    emit(
        {x.shape.rows(), out},
        [=](Pass& pass) {
          return (*made)(pass.tape, flatten(x(pass)), activation, pass.dropout(rate));
        },
        'v', x.index, ", activation ", static_cast<int>(activation), ", dropout ", rate);
  }

  void conv(Value x) { convolve(x, 1); }
  void pooled_conv(Value x) {
    if (!smooth_) convolve(x, 2);
  }

  void convolve(const Value& x, int64_t window) {
    if (!x.is_image()) return;
    const int64_t size = coin() ? 3 : between(1, 2);
    const Conv2d::Options options{size, between(0, 3) == 0 ? 2 : 1, size / 2, coin()};
    const auto places = [&](size_t axis) {
      return ((x.shape[axis] + 2 * options.padding - size) / options.stride + 1) / window;
    };
    if (places(1) == 0 || places(2) == 0) return;
    const int64_t out = any_width(x.shape[3]);
    const auto made = layer<Conv2d>(concat(x.shape[3], ' ', out, ' ', size, ' ', options.stride),
                                    x.shape[3], out, options);
    const Activation activation = any_activation();
    const float rate = window == 1 ? any_rate() : 0;
    emit(
        {x.shape[0], places(1), places(2), out},
        [=](Pass& pass) {
          return window == 1 ? (*made)(pass.tape, x(pass), activation, pass.dropout(rate))
                             : made->pooled(pass.tape, x(pass), activation, window);
        },
        'v', x.index, ", size ", size, ", activation ", static_cast<int>(activation), ", dropout ",
        rate);
  }

  void pool(Value x) {
    if (!x.is_image() || x.side() < 2) return;
    const int64_t window = between(2, std::min<int64_t>(x.side(), 3));
    const int64_t stride = between(1, window);
    const int64_t padding = between(0, 1);
    const bool takes_max = coin() && !smooth_;
    const auto places = [&](size_t axis) {
      return (x.shape[axis] + 2 * padding - window) / stride + 1;
    };
    emit(
        {x.shape[0], places(1), places(2), x.shape[3]},
        [=](Pass& pass) {
          return takes_max ? max_pool(pass.tape, x(pass), window, stride, padding)
                           : average_pool(pass.tape, x(pass), window, stride, padding);
        },
        'v', x.index, takes_max ? ", max" : ", average", ", window ", window, ", stride ", stride,
        ", padding ", padding);
  }

  void global_pool(Value x) {
    if (!x.is_image() || coin()) return;
    emit(
        {x.shape[0], x.shape[3]},
        [=](Pass& pass) { return global_average_pool(pass.tape, x(pass)); }, 'v', x.index);
  }

  void flat(Value x) {
    if (!x.is_image() || coin()) return;
    emit(
        {x.shape.rows(), x.shape.columns()}, [=](Pass& pass) { return flatten(x(pass)); }, 'v',
        x.index);
  }

  void activation(Value x) {
    const Activation kind = any_activation();
    emit(
        x.shape, [=](Pass& pass) { return activate(pass.tape, x(pass), kind); }, 'v', x.index, ", ",
        static_cast<int>(kind));
  }

  void drop(Value x) {
    emit(
        x.shape, [=](Pass& pass) { return dropout(pass.tape, x(pass), pass.dropout(0.25F)); }, 'v',
        x.index);
  }

  void sum(Value x) {
    const Value y = any_like(x);
    emit(
        x.shape, [=](Pass& pass) { return add(pass.tape, x(pass), y(pass)); }, 'v', x.index, ", v",
        y.index);
  }

  void product(Value x) {
    const Value y = any_like(x);
    emit(
        x.shape, [=](Pass& pass) { return multiply(pass.tape, y(pass), x(pass)); }, 'v', y.index,
        ", v", x.index);
  }

  void scale(Value x) {
    emit(x.shape, [=](Pass& pass) { return multiply(pass.tape, x(pass), -0.75F); }, 'v', x.index);
  }

  void widen(Value x) {
    emit(
        x.shape, [=](Pass& pass) { return to_dtype(pass.tape, x(pass), DType::fp32); }, 'v',
        x.index);
  }

  void join(Value x) {
    const Value y =
        any_value([&](const Shape& shape) { return shape.with_last(x.shape.last()) == x.shape; });
    emit(
        x.shape.with_last(x.shape.last() + y.shape.last()),
        [=](Pass& pass) { return concatenate(pass.tape, {x(pass), y(pass)}); }, 'v', x.index, ", v",
        y.index);
  }

  template <class Norm>
  void norm(Value x) {
    const auto made = layer<Norm>(concat(x.shape.last()), x.shape.last(), epsilon);
    emit(x.shape, [=](Pass& pass) { return (*made)(pass.tape, x(pass)); }, 'v', x.index);
  }

  void group(Value x) {
    const int64_t channels = x.shape.last();
    const int64_t groups = channels % 2 == 0 && coin() ? 2 : 1;
    const auto made = layer<GroupNorm>(concat(channels, ' ', groups), groups, channels, epsilon);
    emit(
        x.shape, [=](Pass& pass) { return (*made)(pass.tape, x(pass)); }, 'v', x.index, ", groups ",
        groups);
  }

  // A block of a pre-norm transformer, whose first norm may be all that is used of it, or unused.
  void stream(Value x) {
    if (x.is_image() || x.shape.columns() > 16) return;
    const int64_t width = x.shape.columns();
    const auto norm = layer<LayerNorm>(concat("norm ", width), width, epsilon);
    const auto branch = layer<Dense>(concat("dense ", width), width, width);
    const Value y = any_like(x);
    const int64_t form = between(0, 2);
    const float rate = any_rate();
    emit(
        x.shape,
        [=](Pass& pass) {
          ResidualStream residual(pass.tape, x(pass), rate, pass.row_keys);
          const Variable first = residual.normed(*norm);
          if (form == 1) {
            (*branch)(pass.tape, first);
            residual += y(pass);
          } else {
            residual += branch->with_deferred_bias(pass.tape, first);
          }
          const Variable second = residual.normed(*norm);
          return form == 2 ? first : second;
        },
        'v', x.index, ", v", y.index, ", form ", form, ", dropout ", rate);
  }

  void attend(Value x) {
    if (!has_sequences_ || x.shape.columns() > 16) return;
    const int64_t width = x.shape.columns();
    const int64_t heads = width % 2 == 0 ? 2 : 1;
    const auto made = layer<MultiHeadAttention>(concat(width), width, heads, 1.0, between(0, 1));
    const Value memory = any_like(x);
    const bool causal = coin();
    const float rate = any_rate();
    emit(
        x.shape,
        [=](Pass& pass) {
          return (*made)(pass.tape, x(pass), memory(pass), {pass.sequences, pass.sequences, causal},
                         pass.dropout(rate));
        },
        'v', x.index, ", v", memory.index, causal ? ", causal" : "", ", dropout ", rate);
  }

  RandomStream random_;
  bool smooth_;
  bool has_sequences_ = false;
  std::string name_;  ///< Of the op that is being added
  std::map<std::string, std::any> layers_;
};

}  // namespace ringtrain::conformance::graph
