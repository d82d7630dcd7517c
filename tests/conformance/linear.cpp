#include "conformance/checks.h"
#include "conformance/layer.h"

namespace ringtrain::conformance {
namespace {

struct Size {
  int64_t rows, in, out;

  Shape output() const { return {rows, out}; }
};

Linear stage_linear(Stage& stage, DType compute, const Size& size, const LayerOptions& options) {
  return {.input = stage.input("input", compute, {size.rows, size.in}),
          .weight = stage.input("weight", compute, {size.out, size.in}),
          .bias = options.bias ? stage.input("bias", DType::fp32, {size.out}) : Tensor(),
          .activation = options.activation,
          .dropout = stage.dropout(options.dropout, size.rows)};
}

void compare_linears(Backend& backend, const char* name, DType compute,
                     void (*finish)(Stage&, Linear&, const Size&, const LayerOptions&)) {
  for_each_layer<Size>(
      {{0, 5, 3}, {1, 1, 1}, {1, 17, 7}, {7, 1, 13}, {13, 31, 1}, {37, 19, 67}, {16, 64, 32}},
      {{3, 1031, 70},
       {4, 1543, 9},
       {67, 1024, 5},
       {5, 33, 1031},
       {1031, 9, 35},
       {80, 128, 272},
       {131, 67, 133},
       {53, 261, 259},
       {259, 37, 50},
       {33001, 1, 2}},
      [&](const Size& size, const LayerOptions& options) {
        const std::string what = concat(name, " of ", size.rows, " rows from ", size.in, " to ",
                                        size.out, " features", options);
        compare(backend, what, options.placement, [&](Stage& stage) {
          Linear op = stage_linear(stage, compute, size, options);
          finish(stage, op, size, options);
        });
      });
}

void check_linear(Backend& backend, DType compute) {
  compare_linears(backend, "linear", compute,
                  [](Stage& stage, Linear& op, const Size& size, const LayerOptions&) {
                    const DType dtype = op.input.dtype();
                    op.output = stage.output("output", dtype, size.output(),
                                             gemm_tolerance(dtype, size.in));
                    stage.backend().run(op);
                  });
}

void check_linear_backward(Backend& backend, DType compute) {
  compare_linears(backend, "linear_backward", compute,
                  [](Stage& stage, Linear& op, const Size& size, const LayerOptions& options) {
                    const auto gradients =
                        stage_gradients(stage, op, size.output(), size.out, options);
                    stage.backend().run(LinearBackward{op, gradients});
                  });
}

void check_frozen_linear(Backend& backend, DType compute) {
  for_each_layer<Size>({{13, 31, 5}, {16, 64, 32}}, {},
                       [&](const Size& size, const LayerOptions& options) {
                         compare(backend, concat("linear_backward with a frozen weight", options),
                                 options.placement, [&](Stage& stage) {
                                   Linear op = stage_linear(stage, compute, size, options);
                                   LayerOptions frozen = options;
                                   // So the gradient that is left out holds numbers, which must
                                   // stay.
                                   frozen.add_to_parameters = true;
                                   LayerGradients gradients =
                                       stage_gradients(stage, op, size.output(), size.out, frozen);
                                   gradients.weight = {};
                                   stage.backend().run(LinearBackward{op, gradients});
                                 });
                       });
}

void differentiate_linear(Backend& backend) {
  const Size size{5, 7, 6};
  for (const LayerOptions& options : {layer_options[1], layer_options[3]}) {
    Stage stage(backend);
    differentiate_layer<LinearBackward>(stage, concat("linear", options),
                                        stage_linear(stage, DType::fp32, size, options),
                                        size.output());
  }
}

}  // namespace

void add_linear_cases(Cases& cases) {
  add_in_both_precisions(cases, "linear", check_linear);
  add_in_both_precisions(cases, "linear_backward", check_linear_backward);
  add_in_both_precisions(cases, "frozen_linear_backward", check_frozen_linear);
  cases.push_back({"linear_finite_differences", differentiate_linear});
}

}  // namespace ringtrain::conformance
