// The losses on float targets, as a model or a training loop uses them.

#include <cmath>

#include "ringtrain/backends/reference/reference_backend.h"
#include "ringtrain/device/transfer.h"
#include "ringtrain/nn/layers.h"
#include "ringtrain/nn/replica.h"
#include "support/expect.h"

namespace ringtrain {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::Pointwise;

class TargetLoss : public testing::Test {
 protected:
  Tensor floats(const std::vector<float>& values, Shape shape = {2, 2}) {
    return to_device(*backend, values, shape);
  }
  Variable variable(const std::vector<float>& values) {
    const Tensor value = floats(values);
    return {value, Gradient(value)};
  }
  std::vector<float> gradient_of(const Variable& variable) {
    return to_host<float>(*backend, variable.gradient.take(*backend));
  }
  Totals totals_of(const Loss& loss) {
    RunningTotals totals(*backend);
    totals.add(loss);
    return totals.take();
  }
  ImageBatch load(TargetKind kind, std::vector<int32_t> labels, std::vector<float> targets) {
    const ImageExamples examples{
        {1, 1, 1, 2, false, kind}, {0, 1}, {0, 0}, std::move(labels), std::move(targets)};
    return std::get<ImageBatch>(loader.load(examples, 0));
  }

  std::unique_ptr<Backend> backend = make_reference_backend();
  BatchLoader loader{*backend, DType::fp32, 0};
  Tape tape{*backend, DType::fp32, /*loss_scale=*/0.5F};
};

TEST_F(TargetLoss, SquaredErrorIsTheMeanOverExamplesAndOutputs) {
  const Variable x = variable({1, 2, 3, 4});
  const Totals totals = totals_of(mean_squared_error(tape, x, floats({0, 2, 5, 1})));
  EXPECT_EQ(totals.objective / totals.count, (1 + 0 + 4 + 9) / 4.0);
  EXPECT_EQ(totals.absolute_error / totals.targets, (1 + 0 + 2 + 3) / 4.0);
  EXPECT_THAT(gradient_of(x), ElementsAre(0.5, 0, -1, 1.5));
  EXPECT_THAT(to_host<float>(*backend, x.value), ElementsAre(1, 2, 3, 4));
}

TEST_F(TargetLoss, BinaryCrossEntropyTakesHugeLogitsAndSoftTargets) {
  const Variable x = variable({1e4, -1e4, 1e4, 0});
  const Totals totals = totals_of(binary_cross_entropy(tape, x, floats({1, 0, 0.75, 1})));
  EXPECT_NEAR(totals.objective / totals.count, (2500 + std::log(2)) / 4, 1e-4);
  EXPECT_THAT(gradient_of(x), ElementsAre(0, 0, 0.0625, -0.125));
  EXPECT_EQ(totals.correct, 1);
  EXPECT_EQ(totals.true_positives, 2);
  EXPECT_EQ(totals.false_negatives, 1);
}

TEST_F(TargetLoss, SmoothingMovesTheTargetsInTrainingOnly) {
  const ImageBatch batch = load(TargetKind::multi_label, {}, {1, 0, 0, 1});
  const Variable x = variable({0, 0, 0, 0});
  image_loss(tape, x, batch, 0.2F);
  EXPECT_THAT(gradient_of(x), Pointwise(FloatNear(1e-6), {-0.1, 0.1, 0.1, -0.1}));

  Tape evaluation(*backend, DType::fp32, 0);
  const Loss loss = image_loss(evaluation, variable({50, -50, -50, 50}), batch, 0.2F);
  EXPECT_NEAR(totals_of(loss).objective, 0, 1e-9);
  EXPECT_THAT(to_host<float>(*backend, loss.values), Pointwise(FloatNear(1e-9), {1, 0, 0, 1}));
}

TEST_F(TargetLoss, TargetsMayBeInBf16AndHaveAnyAxesAfterTheFirst) {
  const Tensor targets =
      to_device(*backend, std::vector<BFloat16>(4, BFloat16(1.0F)), {2, 1, 2, 1});
  EXPECT_EQ(totals_of(mean_squared_error(tape, variable({1, 2, 3, 4}), targets)).squared_error, 14);
}

TEST_F(TargetLoss, ALossThatDoesNotFitTheBatchNamesTheFix) {
  const Variable x = variable({1, 2, 3, 4});
  const ImageBatch classes = load(TargetKind::classes, {0, 1}, {});
  EXPECT_THAT([&] { mean_squared_error(tape, x, classes.targets); },
              refuses("mean_squared_error got no float targets", "image_loss"));
  EXPECT_THAT([&] { binary_cross_entropy(tape, x, classes.labels); },
              refuses("binary_cross_entropy got no float targets", "--target_kind"));
  const ImageBatch values = load(TargetKind::regression, {}, {1, 2, 3, 4});
  EXPECT_THAT([&] { softmax_cross_entropy(tape, x, values.labels); },
              refuses("softmax_cross_entropy got no class labels", "image_loss"));
  EXPECT_THAT([&] { mean_squared_error(tape, x, floats({1, 2}, {2})); },
              fails("one output per target"));
}

TEST_F(TargetLoss, ExamplesMustHaveTheTargetsThatTheirFeaturesSay) {
  EXPECT_THAT([&] { load(TargetKind::classes, {}, {1, 2, 3, 4}); },
              fails("target_kind is classes"));
  EXPECT_THAT([&] { load(TargetKind::regression, {}, {1, 2, 3}); },
              fails("3 targets for 2 images"));
}

}  // namespace
}  // namespace ringtrain
