#pragma once

#include <array>
#include <ostream>

#include "conformance/finite_differences.h"

/// What the checks of Linear and Convolution share.
namespace ringtrain::conformance {

struct LayerOptions {
  bool bias = false;
  Activation activation = Activation::none;
  float dropout = 0;  ///< Only a Linear has one
  bool input_gradient = true;
  bool add_to_input = false;
  bool add_to_parameters = false;
  Placement placement = Placement::whole;

  friend std::ostream& operator<<(std::ostream& stream, const LayerOptions& options) {
    return stream << (options.bias ? ", bias" : "")
                  << (options.activation == Activation::relu ? ", ReLU" : "")
                  << (options.dropout > 0 ? ", dropout" : "")
                  << (options.add_to_input ? ", adding to the input's gradient" : "")
                  << (options.add_to_parameters ? ", adding to the parameters' gradients" : "");
  }
};

/// Small shapes take all of these, and large ones the first two, which are opposites.
constexpr std::array<LayerOptions, 5> layer_options{{
    {},
    {.bias = true,
     .activation = Activation::relu,
     .dropout = 0.3F,
     .add_to_input = true,
     .add_to_parameters = true,
     .placement = Placement::slice},
    {.bias = true, .activation = Activation::relu, .input_gradient = false},
    {.bias = true, .add_to_input = true, .placement = Placement::slice},
    {.activation = Activation::relu, .add_to_parameters = true},
}};

/// Calls check(size, options) for each pair that is to be tried.
template <class Size, class Check>
void for_each_layer(std::initializer_list<Size> small, std::initializer_list<Size> large,
                    Check check) {
  for (const Size& size : small) {
    for (const LayerOptions& options : layer_options) check(size, options);
  }
  for (const Size& size : large) {
    check(size, layer_options[0]);
    check(size, layer_options[1]);
  }
}

/// A sum of products that ends in the compute type.
inline Tolerance gemm_tolerance(DType compute, int64_t terms) {
  return summing(terms) + passing_through(compute, std::sqrt(terms + 1));
}

/// Gives a layer that has its input and weight the output that a backward op may read, if any, and
/// returns its gradients. An element of the input's gradient sums `input_terms` products.
template <class Layer>
LayerGradients stage_gradients(Stage& stage, Layer& op, const Shape& output, int64_t input_terms,
                               const LayerOptions& options) {
  const DType compute = op.input.dtype();
  if (op.activation == Activation::relu && !op.output) {
    op.output = stage.input("output", compute, output, steps(0, 0.5, 3));
  }
  LayerGradients gradients{.output = op.activation == Activation::none
                                         ? stage.input("output gradient", compute, output)
                                         : stage.clobbered("output gradient", compute, output)};
  if (options.input_gradient) {
    gradients.input = stage.destination("input gradient", compute, op.input.shape(),
                                        options.add_to_input, gemm_tolerance(compute, input_terms));
  }
  // Only dropout's scale gives a backend a reason to round the terms of the fp32 gradients.
  const int64_t places = output.elements() / op.weight.rows();
  const bool scaled = std::is_same_v<Layer, Linear> && options.dropout > 0;
  const Tolerance tolerance = gemm_tolerance(scaled ? compute : DType::fp32, places);
  gradients.weight = stage.destination("weight gradient", DType::fp32, op.weight.shape(),
                                       options.add_to_parameters, tolerance);
  if (op.bias) {
    gradients.bias = stage.destination("bias gradient", DType::fp32, op.bias.shape(),
                                       options.add_to_parameters, tolerance);
  }
  return gradients;
}

/// Checks the gradients of an fp32 layer with a bias.
template <class Backward, class Layer>
void differentiate_layer(Stage& stage, const std::string& what, Layer op, const Shape& output) {
  // Products are multiples of 1/4 and biases lie between those, which is clear of the ReLU's kink.
  op.input = stage.input("input", DType::fp32, op.input.shape(), steps(-1, 0.5, 5));
  op.weight = stage.input("weight", DType::fp32, op.weight.shape(), steps(-1, 0.5, 5));
  op.bias = stage.input("bias", DType::fp32, op.bias.shape(), steps(-0.375, 0.25, 4));
  op.output = stage.output("output", DType::fp32, output);
  const LayerGradients gradients = stage_gradients(stage, op, output, 0, {});
  const std::vector<double> given = stage.read(gradients.output);
  stage.backend().run(op);
  stage.backend().run(Backward{op, gradients});
  require_slopes(stage, what,
                 {{"the input", op.input, gradients.input.tensor},
                  {"the weight", op.weight, gradients.weight.tensor},
                  {"the bias", op.bias, gradients.bias.tensor}},
                 [&] {
                   stage.backend().run(op);
                   return weighted_sum(stage, op.output, given);
                 });
}

}  // namespace ringtrain::conformance
