// The ops that GPT-2 and Llama add: RoPE, SwiGLU, and a bias with an activation.
#include <cmath>

#include "conformance/checks.h"
#include "conformance/finite_differences.h"

namespace ringtrain::conformance {
namespace {

constexpr std::array activations{Activation::relu, Activation::gelu, Activation::gelu_tanh,
                                 Activation::silu};

// Calls scene(stage, shape, whether to add to the destination).
void compare_shapes(Backend& backend, const std::string& name,
                    const std::function<void(Stage&, const Shape&, bool)>& scene) {
  for (const Shape& shape :
       {Shape{0, 3}, Shape{1, 1}, Shape{7, 13}, Shape{19, 64}, Shape{3, 2056}, Shape{263, 35}}) {
    for (const bool add : {false, true}) {
      compare(backend, concat(name, " of ", shape, add ? ", adding" : ""),
              add ? Placement::slice : Placement::whole,
              [&](Stage& stage) { scene(stage, shape, add); });
    }
  }
}

// The sums of input and bias are odd multiples of 1/8, which is clear of the ReLU's kink.
BiasActivateBackward stage_bias_activate(Stage& stage, DType compute, Activation activation,
                                         const Shape& shape, bool add) {
  const Shape row{shape.columns()};
  const BiasActivate op{stage.input("input", compute, shape, steps(-5, 0.25, 41)),
                        stage.input("bias", DType::fp32, row, steps(-0.875, 0.25, 8)), activation,
                        stage.output("output", compute, shape, summing(1))};
  const Tolerance by_column =
      summing(4 * shape.rows()) + passing_through(compute, std::sqrt(shape.rows()));
  stage.backend().run(op);
  return {op, stage.state("gradient", compute, shape, summing(4), spread()),
          stage.destination("bias gradient", DType::fp32, row, add, by_column)};
}

void check_bias_activate(Backend& backend, DType compute) {
  for (const Activation activation : activations) {
    compare_shapes(
        backend, concat("bias and activation ", static_cast<int>(activation)),
        [&](Stage& stage, const Shape& shape, bool add) {
          stage.backend().run(stage_bias_activate(stage, compute, activation, shape, add));
        });
  }
}

void differentiate_bias_activate(Backend& backend) {
  for (const Activation activation : activations) {
    Stage stage(backend);
    const BiasActivateBackward op =
        stage_bias_activate(stage, DType::fp32, activation, {3, 7}, false);
    const std::vector<double> given = stage.read(op.gradient);
    backend.run(op);
    require_slopes(stage, concat("bias and activation ", static_cast<int>(activation)),
                   {{"the input", op.forward.input, op.gradient},
                    {"the bias", op.forward.bias, op.bias_gradient.tensor}},
                   [&] {
                     backend.run(op.forward);
                     return weighted_sum(stage, op.forward.output, given);
                   });
  }
}

// Runs both directions.
SwiGluBackward stage_swiglu(Stage& stage, DType compute, const Shape& shape, bool add) {
  const Shape both = shape.with_last(2 * shape.columns());
  const SwiGlu op{stage.input("input", compute, both, spread(2)),
                  stage.output("output", compute, shape, summing(1, 4))};
  SwiGluBackward backward{op, stage.input("output gradient", compute, shape),
                          stage.destination("input gradient", compute, both, add, summing(4, 4))};
  stage.backend().run(op);
  stage.backend().run(backward);
  return backward;
}

void check_swiglu(Backend& backend, DType compute) {
  compare_shapes(backend, "swiglu", [&](Stage& stage, const Shape& shape, bool add) {
    stage_swiglu(stage, compute, shape, add);
  });
}

void differentiate_swiglu(Backend& backend) {
  Stage stage(backend);
  const SwiGluBackward op = stage_swiglu(stage, DType::fp32, {3, 7}, false);
  require_slopes(stage, "swiglu", {{"the input", op.forward.input, op.input_gradient.tensor}}, [&] {
    backend.run(op.forward);
    return weighted_sum(stage, op.forward.output, stage.read(op.output_gradient));
  });
}

struct Heads {
  int64_t rows, heads, key_value_heads, size;
};

Rope stage_rope(Stage& stage, DType compute, const Heads& heads, bool inverse) {
  constexpr int64_t positions = 11;
  const Shape shape{heads.rows, (heads.heads + 2 * heads.key_value_heads) * heads.size};
  return {stage.state("values", compute, shape, summing(2), spread()),
          stage.input("positions", DType::int32, {heads.rows}, steps(0, 1, positions)),
          stage.input("table", DType::fp32, {positions, heads.size}),
          heads.heads,
          heads.key_value_heads,
          inverse};
}

void check_rope(Backend& backend, DType compute) {
  for (const Heads& heads : {Heads{0, 1, 1, 2}, Heads{1, 1, 1, 2}, Heads{7, 4, 2, 6},
                             Heads{19, 9, 3, 64}, Heads{5, 2, 2, 128}, Heads{263, 2, 1, 40}}) {
    for (const bool inverse : {false, true}) {
      compare(backend,
              concat("rope of ", heads.rows, " rows with ", heads.heads, " and ",
                     heads.key_value_heads, " heads of ", heads.size, inverse ? ", inverse" : ""),
              inverse && heads.rows != 19 ? Placement::slice : Placement::whole, [&](Stage& stage) {
                stage.backend().run(stage_rope(stage, compute, heads, inverse));
              });
    }
  }
}

void differentiate_rope(Backend& backend) {
  Stage stage(backend);
  const Rope inverse = stage_rope(stage, DType::fp32, {3, 2, 1, 4}, true);
  const std::vector<double> given = stage.read(inverse.values);
  backend.run(inverse);
  const Tensor input = stage.input("input", DType::fp32, inverse.values.shape());
  Rope forward = inverse;
  forward.values = stage.output("output", DType::fp32, input.shape());
  forward.inverse = false;
  require_slopes(stage, "rope", {{"the input", input, inverse.values}}, [&] {
    backend.copy(input, forward.values, Stream::compute);
    backend.run(forward);
    return weighted_sum(stage, forward.values, given);
  });
}

}  // namespace

void add_language_model_cases(Cases& cases) {
  add_in_both_precisions(cases, "bias_activate", check_bias_activate);
  add_in_both_precisions(cases, "swiglu", check_swiglu);
  add_in_both_precisions(cases, "rope", check_rope);
  cases.push_back({"bias_activate_finite_differences", differentiate_bias_activate});
  cases.push_back({"swiglu_finite_differences", differentiate_swiglu});
  cases.push_back({"rope_finite_differences", differentiate_rope});
}

}  // namespace ringtrain::conformance
