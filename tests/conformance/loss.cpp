#include <numeric>
#include <utility>

#include "conformance/checks.h"
#include "conformance/finite_differences.h"

namespace ringtrain::conformance {
namespace {

struct Size {
  int64_t rows, columns, classes;
};

struct Options {
  float smoothing = 0;
  float gradient_scale = 0;
  Draw logits;
  double largest = 0;  ///< No logit's magnitude is greater
  Placement placement = Placement::whole;
  int64_t masked_classes = 0;  ///< So many of the first have a logit of minus infinity.
};

// Every fourth row is padding; the first and the last class each get their turn.
Draw labels_below(int64_t classes) {
  return [=](RandomStream& random, int64_t row) -> double {
    if (row % 4 == 3) return -1;
    if (row < 2) return row == 0 ? classes - 1 : 0;
    return random.below(classes);
  };
}

SoftmaxCrossEntropy stage_loss(Stage& stage, DType compute, const Size& size,
                               const Options& options) {
  const Shape shape{size.rows, size.columns};
  const Draw logits = [&](RandomStream& random, int64_t index) -> double {
    if (index % size.columns < std::min(options.masked_classes, size.classes - 1)) return -INFINITY;
    return index % size.columns < size.classes ? options.logits(random, index) : 1000;
  };
  // A logarithm's absolute error, which is a probability's relative error.
  const double error =
      summing(0, options.largest).absolute + summing_positive(size.classes).relative;
  // Probability minus target may cancel, and the target of most classes is smoothing / classes.
  const Tolerance gradient{error * options.gradient_scale, error};
  return {.logits = options.gradient_scale == 0
                        ? stage.input("logits", compute, shape, logits)
                        : stage.state("logits' gradient", compute, shape, gradient, logits),
          .labels = stage.input("labels", DType::int32, {size.rows}, labels_below(size.classes)),
          .classes = size.classes,
          .smoothing = options.smoothing,
          .gradient_scale = options.gradient_scale,
          .scores = stage.output("scores", DType::fp32, {size.rows, 3}, {2 * error})};
}

void check_softmax_cross_entropy(Backend& backend, DType compute) {
  const std::vector<Options> variants{
      {0.1F, 0.37F, spread(2), 4},
      {0, 1, steps(-1, 1, 3), 1, Placement::slice},       // Ties
      {0.1F, 0, spread(2, -200), 204, Placement::slice},  // exp() of these underflows
      {0, 0.01F, spread(60), 104},                        // and of these overflows.
      {0.1F, 1, spread(2), 4, Placement::whole, 8},
  };
  for (const Size& size :
       {Size{0, 8, 5}, Size{1, 1, 1}, Size{13, 10, 10}, Size{6, 48, 37}, Size{5, 1024, 1024},
        Size{4, 8208, 8195}, Size{131, 67, 67}, Size{300, 10, 10}, Size{7, 2000, 1990}}) {
    for (const Options& options : variants) {
      const std::string what =
          concat("softmax_cross_entropy of ", Shape{size.rows, size.columns}, ", ", size.classes,
                 " classes, smoothing ", options.smoothing, ", logits up to ", options.largest);
      compare(backend, what, options.placement, [&](Stage& stage) {
        stage.backend().run(stage_loss(stage, compute, size, options));
      });
    }
  }
  // The largest logit so far grows in every chunk, so an online softmax must keep rescaling.
  const Size large{2, 50000, 49997};
  const Draw rising = [&](RandomStream&, int64_t index) { return index % large.columns * 4e-4; };
  compare(backend, "softmax_cross_entropy of rising logits", Placement::whole, [&](Stage& stage) {
    stage.backend().run(stage_loss(stage, compute, large, {0.1F, 1, rising, 20}));
  });
}

void differentiate_softmax_cross_entropy(Backend& backend) {
  constexpr float scale = 3;
  const Size size{4, 6, 5};
  Stage stage(backend);
  SoftmaxCrossEntropy op = stage_loss(stage, DType::fp32, size, {0.2F, scale, spread(), 2});
  const Tensor gradient = op.logits;
  const Tensor logits =
      stage.input("logits", DType::fp32, gradient.shape(), listed(stage.read(gradient)));
  backend.run(op);
  op.logits = logits;
  op.gradient_scale = 0;
  std::vector<double> objectives;
  for (int64_t row = 0; row < size.rows; ++row) objectives.insert(objectives.end(), {scale, 0, 0});
  require_slopes(stage, "softmax_cross_entropy", {{"the logits", logits, gradient}}, [&] {
    backend.run(op);
    return weighted_sum(stage, op.scores, objectives);
  });
}

void compare_tally(Backend& backend, const std::vector<int64_t>& lengths, bool text) {
  const int64_t labelled = std::reduce(lengths.begin(), lengths.end());
  const int64_t rows = labelled + (text ? 5 : 0);
  const Draw labels = [&](RandomStream& random, int64_t row) {
    return row < labelled ? labels_below(9)(random, row) : -1;
  };
  // Most rows are correct, so that some sequences are; the others lie around the top five's edge.
  const Draw scores = [&](RandomStream& random, int64_t index) -> double {
    if (index / 3 >= labelled || index / 3 % 4 == 3) return 0;
    if (index % 3 < 2) return 4 * random.uniform();
    return random.below(4) > 0 ? 0 : 1 + random.below(6);
  };
  const std::string what = concat("tally of ", rows, text ? " tokens" : " images");
  compare(backend, what, text ? Placement::slice : Placement::whole, [&](Stage& stage) {
    stage.backend().run(Tally{.scores = stage.input("scores", DType::fp32, {rows, 3}, scores),
                              .labels = stage.input("labels", DType::int32, {rows}, labels),
                              .sequences = text ? stage.sequences(lengths) : Sequences(),
                              .totals = stage.state("totals", DType::fp64, {Totals::fields},
                                                    summing_positive(rows), steps(1, 1, 9))});
  });
}

void check_tally(Backend& backend) {
  std::vector<int64_t> many(613);
  for (size_t index = 0; index < many.size(); ++index) many[index] = 1 + index % 7;
  using Lengths = std::vector<int64_t>;
  for (const Lengths& lengths : {Lengths{}, Lengths{1}, Lengths{3, 1, 2, 300, 5}, many}) {
    for (const bool text : {false, true}) compare_tally(backend, lengths, text);
  }
}

using LossKind = ElementwiseLoss::Kind;

struct TargetOptions {
  float smoothing = 0;
  float gradient_scale = 0;  ///< Without a gradient, the op gives the values instead.
  Draw input;
  double largest = 0;  ///< No input's magnitude is greater
  Draw targets;        ///< From 0 to 1
  Placement placement = Placement::whole;
};

ElementwiseLoss stage_elementwise_loss(Stage& stage, LossKind kind, DType compute,
                                       const Shape& shape, const TargetOptions& options) {
  const bool training = options.gradient_scale != 0;
  // A value minus its target may cancel, and then keeps the absolute error of the two.
  const double error = summing(0, kind == LossKind::squared_error ? options.largest : 1).absolute;
  const double slope_error = 2 * error * options.gradient_scale / shape.columns();
  return {.kind = kind,
          .input = stage.input("input", compute, shape, options.input),
          .targets = stage.input("targets", DType::fp32, shape, options.targets),
          .smoothing = options.smoothing,
          .gradient_scale = options.gradient_scale,
          .gradient = training ? stage.output("gradient", compute, shape, {slope_error}) : Tensor(),
          .values = training ? Tensor() : stage.output("values", DType::fp32, shape, summing(0)),
          .scores = stage.output("scores", DType::fp32, {shape.rows(), TargetScore::fields},
                                 Tolerance{error} + summing_positive(shape.columns()))};
}

void check_elementwise_loss(Backend& backend, DType compute, LossKind kind) {
  const Draw binary = steps(0, 1, 2);
  const Draw soft = steps(0, 0.125, 9);
  const std::vector<TargetOptions> variants{
      {0, 0.37F, spread(2), 4, binary},
      {0.1F, 1, spread(2), 4, soft, Placement::slice},
      {0, 0, steps(-1, 0.5, 5), 1, soft, Placement::slice},  // On the thresholds
      {0, 1, spread(500), 900, soft},                        // exp() of these overflows.
      {0, 0, spread(500), 900, binary},
  };
  for (const Shape& shape : {Shape{0, 3}, Shape{1, 1}, Shape{300, 1}, Shape{13, 10}, Shape{6, 48},
                             Shape{131, 67}, Shape{3, 4099}}) {
    for (const TargetOptions& options : variants) {
      const std::string what = concat("elementwise_loss of ", shape, ", smoothing ",
                                      options.smoothing, ", inputs up to ", options.largest);
      compare(backend, what, options.placement, [&](Stage& stage) {
        stage.backend().run(stage_elementwise_loss(stage, kind, compute, shape, options));
      });
    }
  }
}

void differentiate_elementwise_loss(Backend& backend, LossKind kind) {
  constexpr float scale = 3;
  const Shape shape{4, 6};
  Stage stage(backend);
  ElementwiseLoss op = stage_elementwise_loss(stage, kind, DType::fp32, shape,
                                              {0.2F, scale, spread(), 2, steps(0, 0.25, 5)});
  backend.run(op);
  const Tensor gradient = std::exchange(op.gradient, {});
  std::vector<double> objectives(op.scores.elements());
  for (int64_t row = 0; row < shape.rows(); ++row) objectives[row * TargetScore::fields] = scale;
  require_slopes(stage, op.name, {{"the input", op.input, gradient}}, [&] {
    backend.run(op);
    return weighted_sum(stage, op.scores, objectives);
  });
}

void check_tally_targets(Backend& backend) {
  // Three sums and three counts, of which so many are zero that some rows match exactly.
  const Draw scores = [](RandomStream& random, int64_t index) -> double {
    return index % TargetScore::fields < 3 ? 4 * random.uniform() : random.below(3);
  };
  for (const int64_t rows : {0, 1, 613}) {
    compare(backend, concat("tally_targets of ", rows, " rows"), Placement::slice,
            [&](Stage& stage) {
              stage.backend().run(TallyTargets{
                  .scores = stage.input("scores", DType::fp32, {rows, TargetScore::fields}, scores),
                  .outputs = 7,
                  .totals = stage.state("totals", DType::fp64, {Totals::fields},
                                        summing_positive(rows), steps(1, 1, 9))});
            });
  }
}

void add_elementwise_loss_cases(Cases& cases, const std::string& name, LossKind kind) {
  add_in_both_precisions(cases, name, [=](Backend& backend, DType compute) {
    check_elementwise_loss(backend, compute, kind);
  });
  cases.push_back({name + "_finite_differences",
                   [=](Backend& backend) { differentiate_elementwise_loss(backend, kind); }});
}

}  // namespace

void add_loss_cases(Cases& cases) {
  add_in_both_precisions(cases, "softmax_cross_entropy", check_softmax_cross_entropy);
  cases.push_back(
      {"softmax_cross_entropy_finite_differences", differentiate_softmax_cross_entropy});
  cases.push_back({"tally", check_tally});
  add_elementwise_loss_cases(cases, "mean_squared_error", LossKind::squared_error);
  add_elementwise_loss_cases(cases, "binary_cross_entropy", LossKind::binary_cross_entropy);
  cases.push_back({"tally_targets", check_tally_targets});
}

}  // namespace ringtrain::conformance
