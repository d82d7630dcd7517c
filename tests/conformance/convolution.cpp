#include "conformance/checks.h"
#include "conformance/layer.h"

namespace ringtrain::conformance {
namespace {

struct Size {
  Shape input;
  int64_t out, filter_height, filter_width;
  int64_t stride = 1;
  int64_t padding = 0;

  Shape weight() const { return {out, filter_height, filter_width, input[3]}; }
  Shape output() const {
    return {input[0], (input[1] + 2 * padding - filter_height) / stride + 1,
            (input[2] + 2 * padding - filter_width) / stride + 1, out};
  }
};

Convolution stage_convolution(Stage& stage, DType compute, const Size& size,
                              const LayerOptions& options) {
  return {.input = stage.input("input", compute, size.input),
          .weight = stage.input("weight", compute, size.weight()),
          .bias = options.bias ? stage.input("bias", DType::fp32, {size.out}) : Tensor(),
          .stride = size.stride,
          .padding = size.padding,
          .activation = options.activation};
}

void compare_convolutions(Backend& backend, const char* name, DType compute,
                          void (*finish)(Stage&, Convolution&, const Size&, const LayerOptions&)) {
  for_each_layer<Size>({{{0, 5, 5, 2}, 3, 3, 3},
                        {{1, 1, 1, 1}, 1, 1, 1},
                        {{2, 7, 5, 1}, 19, 3, 2},
                        {{3, 6, 11, 3}, 5, 3, 3, 2, 1},
                        {{2, 5, 4, 17}, 7, 2, 3, 1, 1}},
                       {{{5, 28, 28, 1}, 32, 3, 3},
                        {{1, 2, 3, 2}, 67, 5, 5, 1, 4},
                        {{2, 11, 9, 13}, 3, 2, 2, 3},
                        {{3, 9, 8, 32}, 48, 3, 3, 2, 1}},
                       [&](const Size& size, LayerOptions options) {
                         options.dropout = 0;
                         const std::string what =
                             concat(name, " of ", size.input, " with ", size.weight(), ", stride ",
                                    size.stride, ", padding ", size.padding, options);
                         compare(backend, what, options.placement, [&](Stage& stage) {
                           Convolution op = stage_convolution(stage, compute, size, options);
                           finish(stage, op, size, options);
                         });
                       });
}

bool is_fused(Backend& backend, const Size& size, int64_t window) {
  Stage stage(backend);
  return backend.supports(
      PooledConvolution{stage_convolution(stage, DType::fp32, size, {}), window});
}

// Runs both directions. The sums are exact even in bf16, and many are equal, so every backend must
// find the same maxima.
void pool_convolution(Stage& stage, DType compute, const Size& size, int64_t window,
                      const LayerOptions& options) {
  const Shape whole = size.output();
  const Shape pooled{whole[0], whole[1] / window, whole[2] / window, whole[3]};
  const Draw halves = steps(-1, 0.5, 5);
  PooledConvolution op{
      .convolution = {.input = stage.input("input", compute, size.input, halves),
                      .weight = stage.input("weight", compute, size.weight(), halves),
                      .bias = options.bias ? stage.input("bias", DType::fp32, {size.out}, halves)
                                           : Tensor(),
                      .stride = size.stride,
                      .padding = size.padding,
                      .activation = options.activation},
      .window = window,
      .output = stage.output("output", compute, pooled, exactly)};
  Convolution layer = op.convolution;
  layer.output = op.output;
  const LayerGradients gradients = stage_gradients(
      stage, layer, pooled, size.out * size.filter_height * size.filter_width, options);
  op.argmax = stage.backend().allocate(DType::uint8, op.argmax_shape());
  stage.backend().run(op);
  stage.backend().run(PooledConvolutionBackward{op, gradients});
}

void check_convolution(Backend& backend, DType compute) {
  compare_convolutions(backend, "convolution", compute,
                       [](Stage& stage, Convolution& op, const Size& size, const LayerOptions&) {
                         const DType dtype = op.input.dtype();
                         op.output = stage.output("output", dtype, size.output(),
                                                  gemm_tolerance(dtype, op.weight.columns()));
                         stage.backend().run(op);
                       });
}

void check_convolution_backward(Backend& backend, DType compute) {
  compare_convolutions(
      backend, "convolution_backward", compute,
      [](Stage& stage, Convolution& op, const Size& size, const LayerOptions& options) {
        const int64_t terms = size.out * size.filter_height * size.filter_width;
        const auto gradients = stage_gradients(stage, op, size.output(), terms, options);
        stage.backend().run(ConvolutionBackward{op, gradients});
      });
}

void differentiate_convolution(Backend& backend) {
  for (const Size& size : {Size{{2, 5, 4, 1}, 3, 3, 2}, Size{{2, 5, 6, 7}, 4, 3, 3, 2, 1}}) {
    Stage stage(backend);
    differentiate_layer<ConvolutionBackward>(
        stage, "convolution", stage_convolution(stage, DType::fp32, size, layer_options[2]),
        size.output());
  }
}

void check_pooled_convolution(Backend& backend, DType compute) {
  using Case = std::pair<Size, int64_t>;
  for_each_layer<Case>({{{{0, 5, 5, 2}, 3, 2, 2}, 2},
                        {{{1, 1, 1, 1}, 1, 1, 1}, 1},
                        {{{2, 9, 6, 1}, 19, 3, 2}, 2},
                        {{{3, 13, 11, 3}, 5, 3, 3, 2, 1}, 3},
                        {{{2, 5, 4, 5}, 7, 2, 2, 1, 1}, 2}},
                       {{{{5, 28, 28, 1}, 32, 3, 3}, 2},
                        {{{2, 3, 4, 2}, 67, 4, 4, 1, 3}, 2},
                        {{{2, 8, 7, 2}, 16, 2, 2}, 2},
                        {{{1, 4, 5, 1}, 264, 1, 1}, 2},
                        {{{1, 16, 31, 1}, 8, 1, 1}, 15},
                        {{{1, 17, 16, 1}, 2, 1, 1}, 16}},
                       [&](const Case& one, LayerOptions options) {
                         const auto& [size, window] = one;
                         if (!is_fused(backend, size, window)) return;
                         options.dropout = 0;
                         // Only a first layer has few channels, and its input needs no gradient.
                         if (size.out >= 32) options.input_gradient = false;
                         const std::string what =
                             concat("pooled_convolution of ", size.input, " with ", size.weight(),
                                    ", stride ", size.stride, ", padding ", size.padding,
                                    ", window ", window, options);
                         compare(backend, what, options.placement, [&](Stage& stage) {
                           pool_convolution(stage, compute, one.first, one.second, options);
                         });
                       });
}

}  // namespace

void add_convolution_cases(Cases& cases) {
  add_in_both_precisions(cases, "convolution", check_convolution);
  add_in_both_precisions(cases, "convolution_backward", check_convolution_backward);
  add_in_both_precisions(cases, "pooled_convolution", check_pooled_convolution);
  cases.push_back({"convolution_finite_differences", differentiate_convolution});
}

}  // namespace ringtrain::conformance
