#include <limits>

#include "conformance/checks.h"

namespace ringtrain::conformance {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

enum class Variant : uint8_t { plain, every_option, skipped };

// Ranks must get the same bits, whether or not each of them can use vector loads.
void require_same_bits_unaligned(Backend& backend, const std::string& what,
                                 const std::function<void(Stage&)>& scene) {
  Stage aligned(backend, Placement::whole);
  Stage unaligned(backend, Placement::slice);
  scene(aligned);
  scene(unaligned);
  try {
    unaligned.require_same_bits_as(aligned);
  } catch (const std::exception& error) {
    fail(what, " depends on the alignment: ", error.what());
  }
}

// Adds a rule to the update, and plays it.
using Finish = void (*)(Stage&, const Update&, Variant, Tolerance);

void compare_update(Backend& backend, const char* name, DType compute, Finish finish, Shape shape,
                    Variant variant) {
  const bool full = variant == Variant::every_option;
  const bool skipped = variant == Variant::skipped;
  const Tolerance tolerance =
      skipped ? exactly
              : summing(2) + Tolerance{.relative = shape.columns() > 1
                                                       ? summing_positive(shape.elements()).relative
                                                       : 0};
  const std::string what = concat(name, " of ", shape, " weights", full ? ", every option" : "",
                                  skipped ? ", skipped" : "");
  const auto scene = [&](Stage& stage) {
    // An earlier skip must not stop this step.
    const Draw guard =
        skipped ? listed({infinity, 1, 2, 2}) : listed({3, full ? 0.625 : 1, 0, full ? 4.0 : 0});
    const Update update{
        .weight = stage.state("weight", DType::fp32, shape, tolerance, spread()),
        .bf16_weight = compute == DType::bf16
                           ? stage.state("rounded weight", compute, shape, tolerance, spread())
                           : Tensor(),
        .gradient = stage.input("gradient", DType::fp32, shape),
        .guard = stage.input("guard", DType::fp64, {UpdateGuard::fields}, guard),
        .learning_rate = 0.1F,
        .l2 = full ? 0.3F : 0};
    finish(stage, update, variant, tolerance);
    if (!update.bf16_weight || skipped) return;
    std::vector<double> rounded = stage.read(update.weight);
    for (double& weight : rounded) weight = static_cast<float>(BFloat16(weight));
    require(rounded == stage.read(update.bf16_weight),
            "the rounded weights are not the new weights rounded to nearest");
  };
  compare(backend, what, full ? Placement::slice : Placement::whole, scene);
  if (full) require_same_bits_unaligned(backend, what, scene);
}

void compare_updates(Backend& backend, const char* name, DType compute, Finish finish) {
  for (const int64_t count : {0, 1, 13, 1031}) {
    for (const Variant variant : {Variant::plain, Variant::every_option, Variant::skipped}) {
      compare_update(backend, name, compute, finish, {count}, variant);
    }
  }
  compare_update(backend, name, compute, finish, {40009}, Variant::every_option);
}

void check_adam(Backend& backend, DType compute) {
  compare_updates(
      backend, "adam", compute,
      [](Stage& stage, const Update& update, Variant variant, Tolerance tolerance) {
        const bool full = variant == Variant::every_option;
        const bool first = variant == Variant::plain;
        const Shape& shape = update.weight.shape();
        stage.backend().run(
            Adam{.update = update,
                 .mean = stage.state("mean", DType::fp32, shape, tolerance, spread(first ? 0 : 1)),
                 .square = stage.state("square", DType::fp32, shape, tolerance,
                                       first ? spread(0) : spread(0.5, 1)),
                 .beta1 = 0.9F,
                 .beta2 = 0.98F,
                 .correction1 = first ? 0.1F : 0.6F,
                 .correction2 = first ? 0.02F : 0.3F,
                 .epsilon = full ? 0.1F : 1e-8F,
                 .decoupled_decay = full ? 0.2F : 0});
      });
}

void check_adafactor(Backend& backend, DType compute) {
  const Finish finish = [](Stage& stage, const Update& update, Variant variant,
                           Tolerance tolerance) {
    const bool full = variant == Variant::every_option;
    if (!tolerance.exact) tolerance = summing_positive(update.weight.elements());
    const auto means = [&](const char* name, int64_t count) {
      return stage.state(name, DType::fp32, {count}, tolerance, spread(0.01, 0.1));
    };
    // With these, the full variant's step is clipped.
    stage.backend().run(Adafactor{.update = update,
                                  .rows = means("rows", update.weight.rows()),
                                  .columns = means("columns", update.weight.columns()),
                                  .decay = full ? 0.7F : 0,
                                  .clipping_threshold = full ? 0.5F : 0,
                                  .scale_by_size = full});
  };
  for (const Shape& shape : {Shape{1, 1}, Shape{331, 1}, Shape{1, 13}, Shape{7, 5}, Shape{67, 331},
                             Shape{40, 64}, Shape{3, 2056}}) {
    for (const Variant variant : {Variant::plain, Variant::every_option, Variant::skipped}) {
      compare_update(backend, "adafactor", compute, finish, shape, variant);
    }
  }
}

void check_momentum(Backend& backend, DType compute) {
  compare_updates(backend, "momentum", compute,
                  [](Stage& stage, const Update& update, Variant variant, Tolerance tolerance) {
                    stage.backend().run(Momentum{
                        .update = update,
                        .velocity = stage.state("velocity", DType::fp32, update.weight.shape(),
                                                tolerance, spread()),
                        .momentum = 0.9F,
                        .nesterov = variant == Variant::every_option});
                  });
}

void check_sum_squares(Backend& backend) {
  for (const int64_t count : {0, 1, 13, 1031, 70001}) {
    for (const bool add : {false, true}) {
      const std::string what = concat("sum_squares of ", count, add ? ", adding" : "");
      const auto scene = [&](Stage& stage) {
        const Tensor values = stage.input("values", DType::fp32, {count});
        const Tolerance tolerance = summing_positive(count) + summing(1);
        stage.backend().run(
            SumSquares{values, stage.destination("sum", DType::fp64, {1}, add, tolerance)});
      };
      compare(backend, what, add ? Placement::slice : Placement::whole, scene);
      if (add) require_same_bits_unaligned(backend, what, scene);
    }
  }
  for (const double odd_one : {not_a_number, -infinity}) {
    compare(backend, concat("sum_squares with ", odd_one), Placement::whole, [&](Stage& stage) {
      const Tensor values =
          stage.input("values", DType::fp32, {1031},
                      [&](RandomStream&, int64_t index) { return index == 1030 ? odd_one : 1; });
      stage.backend().run(SumSquares{values, {stage.state("sum", DType::fp64, {1}, {}, spread())}});
    });
  }
}

void check_guard_update(Backend& backend) {
  struct Step {
    double sum_of_squares;
    float clip_norm;
  };
  const std::vector<Step> history{{9, 0},        {9, 5}, {9, 2},         {not_a_number, 0},
                                  {infinity, 2}, {0, 1}, {1e-12, 1e-7F}, {infinity, 0}};
  for (size_t length = 1; length <= history.size(); ++length) {
    compare(backend, concat("guard_update, step ", length), Placement::slice, [&](Stage& stage) {
      const Tensor guard =
          stage.state("guard", DType::fp64, {UpdateGuard::fields}, summing_positive(0), spread(0));
      for (const Step& step : std::span(history).first(length)) {
        stage.backend().run(GuardUpdate{
            stage.input("sum of squares", DType::fp64, {1}, listed({step.sum_of_squares})),
            step.clip_norm, guard});
      }
    });
  }
}

}  // namespace

void add_optimizer_cases(Cases& cases) {
  cases.push_back({"sum_squares", check_sum_squares});
  cases.push_back({"guard_update", check_guard_update});
  add_in_both_precisions(cases, "adam", check_adam);
  add_in_both_precisions(cases, "momentum", check_momentum);
  add_in_both_precisions(cases, "adafactor", check_adafactor);
}

}  // namespace ringtrain::conformance
