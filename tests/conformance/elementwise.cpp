#include "conformance/checks.h"
#include "conformance/finite_differences.h"

namespace ringtrain::conformance {

void check_fill_and_copy(Backend& backend) {
  for (const int64_t count : {0, 1, 13, 40009}) {
    for (const DType dtype : {DType::fp32, DType::bf16, DType::fp64}) {
      compare(backend, concat("fill_zero and copy of ", count), Placement::slice,
              [&](Stage& stage) {
                stage.backend().fill_zero(stage.output("zeros", dtype, {count}, exactly));
                const Tensor original = stage.input("original", dtype, {count});
                stage.backend().copy(original, stage.output("copy", dtype, {count}, exactly),
                                     Stream::compute);
              });
    }
  }
}

namespace {

void compare_convert(Backend& backend, DType compute, int64_t count, DType source, bool add) {
  const bool pixels = source == DType::uint8;
  const float scale = pixels ? 1.0F / 255 : (add ? -0.3F : 1);
  // Half of these lie exactly between two bf16 numbers, or next to such a tie.
  const Draw values = pixels ? steps(0, 1, 256) : steps(-2, 0x1p-9, 2048);
  const std::string what = concat("convert of ", count, " from ", name_of(source), ", scale ",
                                  scale, add ? ", adding" : "");
  compare(backend, what, add ? Placement::slice : Placement::whole, [&](Stage& stage) {
    const Tensor from = stage.input("source", source, {count}, values);
    stage.backend().convert(
        from, scale,
        stage.destination("destination", compute, {count}, add, add ? summing(2) : exactly));
  });
}

void check_convert(Backend& backend, DType compute) {
  for (const int64_t count : {0, 1, 13, 1031, 40009}) {
    for (const DType source : {DType::uint8, DType::fp32, DType::bf16}) {
      for (const bool add : {false, true}) compare_convert(backend, compute, count, source, add);
    }
  }
}

constexpr std::array every_activation{Activation::none,      Activation::relu, Activation::gelu,
                                      Activation::gelu_tanh, Activation::silu, Activation::tanh,
                                      Activation::sigmoid};

// Calls scene(stage, shape, whether to add to the destination).
void compare_elementwise(Backend& backend, const std::string& name,
                         const std::function<void(Stage&, const Shape&, bool)>& scene) {
  for (const Shape& shape :
       {Shape{0, 3}, Shape{1, 1}, Shape{7, 13}, Shape{3, 5, 7, 32}, Shape{33, 1031}}) {
    for (const bool add : {false, true}) {
      compare(backend, concat(name, " of ", shape, add ? ", adding" : ""),
              add ? Placement::slice : Placement::whole,
              [&](Stage& stage) { scene(stage, shape, add); });
    }
  }
}

template <class Operands>
void check_binary(Backend& backend, DType compute) {
  compare_elementwise(backend, Operands::name, [&](Stage& stage, const Shape& shape, bool add) {
    stage.backend().run(Operands{stage.input("left", compute, shape),
                                 stage.input("right", compute, shape),
                                 stage.destination("output", compute, shape, add, summing(1))});
  });
}

// Runs both directions.
ActivateBackward stage_activation(Stage& stage, DType compute, Activation activation,
                                  const Shape& shape, bool add, const Draw& draw) {
  const Activate op{stage.input("input", compute, shape, draw), activation,
                    stage.dropout(add ? 0.3F : 0, shape.rows()),
                    stage.output("output", compute, shape, summing(1))};
  ActivateBackward backward{op, stage.input("output gradient", compute, shape),
                            stage.destination("input gradient", compute, shape, add, summing(4))};
  stage.backend().run(op);
  stage.backend().run(backward);
  return backward;
}

void check_activate(Backend& backend, DType compute) {
  for (const Activation activation : every_activation) {
    const std::string name = concat("activation ", static_cast<int>(activation));
    compare_elementwise(backend, name, [&](Stage& stage, const Shape& shape, bool add) {
      stage_activation(stage, compute, activation, shape, add, spread(3));
    });
    compare(backend, name + " far from zero", Placement::whole, [&](Stage& stage) {
      stage_activation(stage, compute, activation, {1, 7}, false,
                       listed({-1e6, -200, -20, 0, 20, 200, 1e6}));
    });
  }
}

void differentiate_activate(Backend& backend) {
  for (const Activation activation : every_activation) {
    Stage stage(backend);
    const ActivateBackward op =
        stage_activation(stage, DType::fp32, activation, {3, 7}, false, steps(-2.75, 0.5, 12));
    require_slopes(stage, concat("activation ", static_cast<int>(activation)),
                   {{"the input", op.forward.input, op.input_gradient.tensor}}, [&] {
                     backend.run(op.forward);
                     return weighted_sum(stage, op.forward.output, stage.read(op.output_gradient));
                   });
  }
}

void check_copy_columns(Backend& backend, DType compute) {
  compare_elementwise(backend, "copy_columns", [&](Stage& stage, const Shape& shape, bool add) {
    const int64_t count = shape.columns();
    const int64_t margin = add ? 3 : 8;
    stage.backend().run(CopyColumns{
        stage.input("input", compute, {shape.rows(), count + margin}),
        margin,
        count,
        {stage.state("output", compute, {shape.rows(), count + 3 * margin}, {}, spread()), add},
        2 * margin});
  });
}

}  // namespace

void add_elementwise_cases(Cases& cases) {
  cases.push_back({"fill_and_copy", check_fill_and_copy});
  add_in_both_precisions(cases, "convert", check_convert);
  add_in_both_precisions(cases, "activate", check_activate);
  add_in_both_precisions(cases, "copy_columns", check_copy_columns);
  add_in_both_precisions(cases, "add", check_binary<Add>);
  add_in_both_precisions(cases, "multiply", check_binary<Multiply>);
  cases.push_back({"activate_finite_differences", differentiate_activate});
}

}  // namespace ringtrain::conformance
