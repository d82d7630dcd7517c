#include "conformance/checks.h"
#include "conformance/finite_differences.h"

namespace ringtrain::conformance {
namespace {

struct Size {
  Shape input;
  int64_t groups = 1;
};

struct Options {
  bool centered;
  bool add;
  bool input_gradient = true;
};

// A large epsilon keeps the smallest sets well conditioned.
Norm stage_inputs(Stage& stage, DType compute, const Size& size, bool centered) {
  const Shape channels{size.input[2]};
  return {.input = stage.input("input", compute, size.input, spread(1, 0.5)),
          .groups = size.groups,
          .centered = centered,
          .gain = stage.input("gain", DType::fp32, channels),
          .bias = centered ? stage.input("bias", DType::fp32, channels) : Tensor(),
          .epsilon = 0.25F};
}

// Runs both directions.
NormBackward stage_norm(Stage& stage, DType compute, const Size& size, const Options& options) {
  Norm op = stage_inputs(stage, compute, size, options.centered);
  // The statistics are means, so their error does not grow with the size of a set.
  const Tolerance of_mean = summing(16);
  op.moments = stage.output("moments", DType::fp32, {size.input.rows() * size.groups, 2}, of_mean);
  op.output = stage.output("output", compute, size.input, summing(16, 4));
  const auto for_parameter = [&](const char* name) {
    return stage.destination(name, DType::fp32, op.gain.shape(), options.add,
                             summing(size.input[0] * size.input[1] + 16, 2));
  };
  NormBackward backward{.forward = op,
                        .output_gradient = stage.input("output gradient", compute, size.input)};
  if (options.input_gradient) {
    backward.input_gradient =
        stage.destination("input gradient", compute, size.input, options.add, summing(16, 4));
  }
  backward.gain_gradient = for_parameter("gain gradient");
  if (op.bias) backward.bias_gradient = for_parameter("bias gradient");
  stage.backend().run(op);
  stage.backend().run(backward);
  return backward;
}

void check_norm(Backend& backend, DType compute) {
  const std::vector<Size> sizes{
      {{0, 3, 4}, 2},  {{1, 1, 1}},      {{5, 1, 7}},       {{67, 1, 64}},     {{3, 1, 4099}},
      {{2, 35, 6}, 3}, {{3, 49, 32}, 8}, {{2, 20, 10}, 10}, {{2, 784, 16}, 2}, {{2, 9, 264}, 4}};
  for (const Size& size : sizes) {
    for (const Options options :
         {Options{true, false}, Options{false, true}, Options{true, true, false}}) {
      const std::string what =
          concat("norm of ", size.input, " in ", size.groups, " groups",
                 options.centered ? "" : ", not centered", options.add ? ", adding" : "");
      compare(backend, what, options.add ? Placement::slice : Placement::whole,
              [&](Stage& stage) { stage_norm(stage, compute, size, options); });
    }
  }
}

void differentiate_norm(Backend& backend) {
  for (const bool centered : {true, false}) {
    Stage stage(backend);
    const NormBackward op = stage_norm(stage, DType::fp32, {{2, 3, 6}, 2}, {centered, false});
    std::vector<Derivative> derivatives{{"the input", op.forward.input, op.input_gradient.tensor},
                                        {"the gain", op.forward.gain, op.gain_gradient.tensor}};
    if (centered) derivatives.push_back({"the bias", op.forward.bias, op.bias_gradient.tensor});
    require_slopes(stage, "norm", derivatives, [&] {
      backend.run(op.forward);
      return weighted_sum(stage, op.forward.output, stage.read(op.output_gradient));
    });
  }
}

}  // namespace

void add_norm_cases(Cases& cases) {
  add_in_both_precisions(cases, "norm", check_norm);
  cases.push_back({"norm_finite_differences", differentiate_norm});
}

}  // namespace ringtrain::conformance
