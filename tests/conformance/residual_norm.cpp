#include "conformance/checks.h"
#include "conformance/finite_differences.h"

namespace ringtrain::conformance {
namespace {

struct Options {
  bool branch = false;
  bool branch_bias = false;
  float dropout = 0;
  bool add_to_sum = false;
  bool add_to_parameters = false;
  /// A mean far from zero shows a variance that is taken as a difference of large numbers.
  double mean = 0;
  Placement placement = Placement::whole;
  bool centered = true;  ///< Otherwise it is an RMS norm, without a bias
};

// Large enough to show if it is misplaced, and to keep narrow rows well conditioned.
constexpr float epsilon = 0.05F;

// The error of a normalized value: that of a mean of values of this size, times the largest scale.
Tolerance normalizing(const Shape& shape, const Options& options) {
  return summing(static_cast<int64_t>(std::sqrt(shape.columns())) + 4, 2 + options.mean);
}

ResidualNorm stage_norm(Stage& stage, DType compute, const Shape& shape, const Options& options) {
  const Shape row{shape.columns()};
  const Tolerance tolerance = normalizing(shape, options);
  ResidualNorm op{.residual = stage.input("residual", DType::fp32, shape, spread(1, options.mean)),
                  .branch = options.branch ? stage.input("branch", compute, shape) : Tensor(),
                  .dropout = stage.dropout(options.dropout, shape.rows()),
                  .gain = stage.input("gain", DType::fp32, row),
                  .bias = options.centered ? stage.input("bias", DType::fp32, row) : Tensor(),
                  .epsilon = epsilon,
                  .moments = stage.output("moments", DType::fp32, {shape.rows(), 2}, tolerance),
                  .output = stage.output("output", compute, shape, tolerance),
                  .centered = options.centered};
  if (options.branch_bias) op.branch_bias = stage.input("branch bias", DType::fp32, row);
  op.sum = options.branch ? stage.output("sum", DType::fp32, shape, summing(2)) : op.residual;
  stage.backend().run(op);
  return op;
}

ResidualNormGradients stage_backward(Stage& stage, const ResidualNorm& op, const Options& options) {
  const DType compute = op.output.dtype();
  const Shape& shape = op.sum.shape();
  const Tolerance by_row = normalizing(shape, options) + normalizing(shape, options);
  const Tolerance by_column =
      summing(shape.rows()) + Tolerance{by_row.absolute * std::sqrt(shape.rows())};
  const ResidualNormGradients gradients{
      .output = stage.input("output gradient", compute, shape),
      .sum = stage.destination("sum gradient", DType::fp32, shape, options.add_to_sum, by_row),
      .branch = op.branch ? stage.output("branch gradient", compute, shape, by_row) : Tensor(),
      .gain = stage.destination("gain gradient", DType::fp32, op.gain.shape(),
                                options.add_to_parameters, by_column),
      .bias = op.bias ? stage.destination("bias gradient", DType::fp32, op.gain.shape(),
                                          options.add_to_parameters, summing(shape.rows()))
                      : Destination{},
      .branch_bias = op.branch_bias
                         ? stage.destination("branch bias gradient", DType::fp32, op.gain.shape(),
                                             options.add_to_parameters, by_column)
                         : Destination{}};
  stage.backend().run(ResidualNormBackward{{.dropout = op.dropout,
                                            .gain = op.gain,
                                            .sum = op.sum,
                                            .moments = op.moments,
                                            .centered = op.centered},
                                           gradients});
  return gradients;
}

void compare_norms(Backend& backend, DType compute, bool backward) {
  const std::vector<Options> variants{
      {.branch = true, .branch_bias = true, .dropout = 0.3F, .add_to_parameters = true},
      {.branch = true,
       .branch_bias = true,
       .dropout = 0.3F,
       .add_to_sum = true,
       .placement = Placement::slice},
      {.branch = true, .add_to_sum = true, .mean = 1, .centered = false},
      {.add_to_parameters = true, .placement = Placement::slice, .centered = false},
      {.add_to_parameters = true},
      {.branch = true, .dropout = 0.3F, .add_to_sum = true},
      {.branch = true, .mean = 50},
      {.add_to_sum = true, .add_to_parameters = true, .placement = Placement::slice}};
  // On a GPU a row takes part of a warp, a warp, several warps, a block, or several tiles of 4,096
  // columns.
  for (const Shape& shape :
       {Shape{0, 5}, Shape{1, 1}, Shape{7, 13}, Shape{19, 256}, Shape{9, 512}, Shape{5, 576},
        Shape{3, 1024}, Shape{2, 2053}, Shape{2, 8200}, Shape{263, 67}}) {
    const size_t tried = shape.elements() > 10000 ? 3 : variants.size();
    for (const Options& options : std::span(variants).first(tried)) {
      const std::string what = concat(
          backward ? "residual_norm_backward" : "residual_norm", " of ", shape,
          options.centered ? "" : ", RMS", options.branch ? ", branch" : "",
          options.branch_bias ? " with a bias" : "", ", dropout ", options.dropout, ", mean ",
          options.mean, options.add_to_sum ? ", adding to the sum's gradient" : "");
      compare(backend, what, options.placement, [&](Stage& stage) {
        const ResidualNorm op = stage_norm(stage, compute, shape, options);
        if (backward) stage_backward(stage, op, options);
      });
    }
  }
}

void check_residual_norm(Backend& backend, DType compute) {
  compare_norms(backend, compute, false);
}

void check_residual_norm_backward(Backend& backend, DType compute) {
  compare_norms(backend, compute, true);
}

template <bool centered>
void differentiate_residual_norm(Backend& backend) {
  const Options options{.branch = true, .branch_bias = true, .dropout = 0.3F, .centered = centered};
  Stage stage(backend);
  const ResidualNorm op = stage_norm(stage, DType::fp32, {3, 7}, options);
  const ResidualNormGradients gradients = stage_backward(stage, op, options);
  std::vector<Derivative> derivatives{
      {"the residual", op.residual, gradients.sum.tensor},
      {"the branch", op.branch, gradients.branch},
      {"the branch's bias", op.branch_bias, gradients.branch_bias.tensor},
      {"the gain", op.gain, gradients.gain.tensor}};
  if (centered) derivatives.push_back({"the bias", op.bias, gradients.bias.tensor});
  require_slopes(stage, "residual_norm", derivatives, [&] {
    backend.run(op);
    return weighted_sum(stage, op.output, stage.read(gradients.output));
  });
}

}  // namespace

void add_residual_norm_cases(Cases& cases) {
  add_in_both_precisions(cases, "residual_norm", check_residual_norm);
  add_in_both_precisions(cases, "residual_norm_backward", check_residual_norm_backward);
  cases.push_back({"residual_norm_finite_differences", differentiate_residual_norm<true>});
  cases.push_back({"residual_rms_norm_finite_differences", differentiate_residual_norm<false>});
}

}  // namespace ringtrain::conformance
