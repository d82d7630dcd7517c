#include "ringtrain/nn/ops.h"

namespace ringtrain {
namespace {

Tensor weight_of(const Parameter* bias) { return bias != nullptr ? bias->weight : Tensor(); }

// Records the backward op of a Linear, a Convolution or a PooledConvolution.
template <class Backward, class Forward>
void record_layer(Tape& tape, Forward op, Activation activation, const Variable& input,
                  const Variable& output, Parameter& weight, Parameter* bias) {
  static constexpr bool is_linear = std::is_same_v<Forward, ops::Linear>;
  Tape::Recipe recipe;
  if constexpr (is_linear) {
    recipe = tape.recipe_for(op.input);
    if (recipe && weight.is_frozen) {
      // Only the weight's gradient depends on the input's values.
      recipe = [dtype = op.input.dtype(), shape = op.input.shape()](Backend& backend) {
        return backend.allocate(dtype, shape);
      };
    }
    if (recipe) op.input = {};
  }
  tape.record(output, {input.gradient}, {&weight, bias},
              [saved = std::move(op), recipe, activation, to = input.gradient, &weight, bias](
                  Backend& backend, Tensor given) {
                Forward forward = saved;
                if constexpr (is_linear) {
                  if (recipe) forward.input = recipe(backend);
                }
                if (activation != Activation::none) given = writable(backend, std::move(given));
                backend.run(Backward{std::move(forward),
                                     {.output = std::move(given),
                                      .input = to.destination(backend),
                                      .weight = is_linear ? weight.gradient_destination()
                                                          : weight.gradient_or_scratch(backend),
                                      .bias = bias != nullptr ? bias->gradient_or_scratch(backend)
                                                              : Destination{}}});
              });
}

template <class Backward, class Forward>
Variable run_layer(Tape& tape, Forward op, const Variable& input, Parameter& weight,
                   Parameter* bias) {
  Variable output = detail::run_forward(tape, op, tape.compute_type(), detail::output_shape_of(op));
  if (op.activation != Activation::none) op.output = output.value;
  record_layer<Backward>(tape, op, op.activation, input, output, weight, bias);
  return output;
}

ops::Convolution describe_convolution(const Tensor& input, const Parameter& weight,
                                      const Parameter* bias, int64_t stride, int64_t padding,
                                      Activation activation) {
  const Shape& images = input.shape();
  const Shape& filters = weight.shape;
  const auto fits = [&](size_t axis) { return images[axis] + 2 * padding >= filters[axis]; };
  require(images[3] == filters[3] && fits(1) && fits(2), weight.name, " of ", filters,
          " cannot take images of ", images);
  return {.input = input,
          .weight = weight.compute_weight,
          .bias = weight_of(bias),
          .stride = stride,
          .padding = padding,
          .activation = activation};
}

}  // namespace

Variable detail::input_for(Tape& tape, const Variable& input, const Parameter& weight) {
  const Shape& shape = input.value.shape();
  require(shape == Shape{shape.rows(), weight.shape.columns()}, weight.name, " of ", weight.shape,
          " cannot take an input of ", shape,
          shape.sizes().size() > 2 ? ". Call flatten() first." : "");
  return to_dtype(tape, input, tape.compute_type());
}

Variable linear(Tape& tape, const Variable& input, Parameter& weight, Parameter* bias,
                Activation activation, const Dropout& dropout) {
  if (!ops::layers_can_fuse(activation, dropout)) {
    return activate(tape, linear(tape, input, weight, bias), activation, dropout);
  }
  const Variable rows = detail::input_for(tape, input, weight);
  return run_layer<ops::LinearBackward>(
      tape, ops::Linear{rows.value, weight.compute_weight, weight_of(bias), activation, dropout},
      rows, weight, bias);
}

bool are_stacked(const Parameter& upper, const Parameter& lower) {
  const auto follows = [&](const Tensor Parameter::* tensor) {
    const Tensor& first = upper.*tensor;
    const auto bytes = upper.shape.elements() * size_of(first.dtype());
    return first && static_cast<std::byte*>(first.raw()) + bytes == (lower.*tensor).raw();
  };
  return upper.shape.columns() == lower.shape.columns() && follows(&Parameter::compute_weight) &&
         follows(&Parameter::gradient);
}

Variable stacked_linear(Tape& tape, const Variable& input, Parameter& upper, Parameter& lower) {
  require(are_stacked(upper, lower), upper.name, " and ", lower.name, " do not form one matrix");
  const Variable rows = detail::input_for(tape, input, upper);
  const Shape both = upper.shape.with_rows(upper.stored_rows + lower.stored_rows);
  const auto extended = [both](const Tensor& of_upper) {
    return Tensor::borrow(of_upper.raw(), of_upper.dtype(), both);
  };
  ops::Linear op{.input = rows.value, .weight = extended(upper.compute_weight)};
  Variable output = detail::run_forward(tape, op, tape.compute_type(), op.output_shape());
  tape.record(
      output, {rows.gradient}, {&upper, &lower},
      [op, extended, to = rows.gradient, &upper, &lower](Backend& backend, const Tensor& given) {
        const bool adds = upper.has_gradient || lower.has_gradient;
        for (Parameter* weight : {&upper, &lower}) {
          // One GEMM cannot add to one half and overwrite the other.
          if (!weight->gradient_destination().add && adds) backend.fill_zero(weight->gradient);
        }
        backend.run(ops::LinearBackward{op,
                                        {.output = given,
                                         .input = to.destination(backend),
                                         .weight = {extended(upper.gradient), adds}}});
      });
  return output;
}

Variable convolution(Tape& tape, const Variable& input, Parameter& weight, Parameter* bias,
                     int64_t stride, int64_t padding, Activation activation,
                     const Dropout& dropout) {
  if (dropout.rate != 0 || !ops::layers_can_fuse(activation)) {
    return activate(tape, convolution(tape, input, weight, bias, stride, padding, Activation::none),
                    activation, dropout);
  }
  const Variable images = to_dtype(tape, input, tape.compute_type());
  return run_layer<ops::ConvolutionBackward>(
      tape, describe_convolution(images.value, weight, bias, stride, padding, activation), images,
      weight, bias);
}

Variable pooled_convolution(Tape& tape, const Variable& input, Parameter& weight, Parameter* bias,
                            int64_t stride, int64_t padding, Activation activation,
                            int64_t window) {
  const Variable images = to_dtype(tape, input, tape.compute_type());
  ops::PooledConvolution op{
      describe_convolution(images.value, weight, bias, stride, padding, activation), window};
  if (!ops::layers_can_fuse(activation) || !tape.backend().supports(op)) {
    return max_pool(tape, convolution(tape, images, weight, bias, stride, padding, activation),
                    window);
  }
  const Shape shape = detail::output_shape_of(op);
  op.argmax = tape.backend().allocate(DType::uint8, op.argmax_shape());
  Variable output = detail::run_forward(tape, op, tape.compute_type(), shape);
  op.output = output.value;
  record_layer<ops::PooledConvolutionBackward>(tape, op, activation, images, output, weight, bias);
  return output;
}

}  // namespace ringtrain
