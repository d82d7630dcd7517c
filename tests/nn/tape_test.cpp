#include <cmath>

#include "ringtrain/backends/reference/reference_backend.h"
#include "ringtrain/device/transfer.h"
#include "ringtrain/nn/layers.h"
#include "ringtrain/nn/ops/feed_forward.h"
#include "support/expect.h"

namespace ringtrain {
namespace {

using testing::ElementsAre;

class OnATape : public testing::Test {
 protected:
  Variable input() { return {to_device<float>(*backend, {1, 2}, {1, 2})}; }
  Tensor label() { return to_device<int32_t>(*backend, {0}, {1}); }

  std::unique_ptr<Backend> backend = make_reference_backend();
  Parameters parameters;
  Tape tape{*backend, DType::fp32, 1};
};

TEST_F(OnATape, TiedWeightsAreReadyOnlyAfterTheirLastUse) {
  const Dense tied(parameters, "tied", 2, 2, {.bias = false});
  parameters.allocate(*backend, DType::fp32);
  softmax_cross_entropy(tape, tied(tape, tied(tape, input())), label());
  std::vector<int> pending;
  tape.backward([&] { pending.push_back(parameters.all()[0].pending_uses); });
  EXPECT_THAT(pending, ElementsAre(1, 0));
}

TEST_F(OnATape, AUsersOwnOpPassesItsGradientOn) {
  const Dense layer(parameters, "layer", 2, 2, {.bias = false});
  parameters.allocate(*backend, DType::fp32);
  const Variable hidden = layer(tape, input());
  const Variable tripled = tape.output(DType::fp32, hidden.value.shape());
  backend->convert(hidden.value, 3, {tripled.value});
  tape.record({}, [from = tripled.gradient, to = hidden.gradient](Backend& on) {
    on.convert(from.take(on), 3, to.destination(on));
  });
  softmax_cross_entropy(tape, tripled, label());
  tape.backward({});
  // With zero weights both classes have probability one half.
  EXPECT_THAT(to_host<float>(*backend, parameters.all()[0].gradient),
              ElementsAre(-1.5, -3, 1.5, 3));
}

TEST_F(OnATape, ARecipeFreesALayersInputAndKeepsTheGradients) {
  Parameter& gain = parameters.declare("gain", {2}, Initializer::normal(1));
  const Dense expand(parameters, "expand", 2, 4);
  const Dense reduce(parameters, "reduce", 2, 2);
  parameters.allocate(*backend, DType::fp32);
  parameters.initialize(*backend, 1);
  const auto learn = [&](bool frees) {
    parameters.forget_gradients();
    const Variable normed = residual_rms_norm(tape, input(), input(), {}, gain, 1e-5F).normed;
    const Variable gated = swiglu(tape, expand(tape, normed));
    const Variable logits = reduce(tape, gated);
    residual_rms_norm(tape, logits, {}, {}, gain, 1e-5F);  // It takes the place of the last offer.
    EXPECT_EQ(normed.value.is_exclusive(), frees);
    EXPECT_EQ(gated.value.is_exclusive(), frees);
    softmax_cross_entropy(tape, logits, label());
    tape.backward({});
    return to_host<float>(*backend, parameters.gradients());
  };
  const std::vector<float> saved = learn(/*frees=*/false);
  tape.use_recipes();
  EXPECT_EQ(learn(/*frees=*/true), saved);
  EXPECT_THAT(saved, testing::Contains(testing::Ne(0)));
}

// So many classes make a block its least size, and these rows then need two of unequal sizes.
TEST_F(OnATape, TheLossInBlocksIsTheLossOfTheWholeLogits) {
  constexpr int64_t rows = 520;
  constexpr int64_t classes = 4099;
  Parameter& states = parameters.declare("states", {rows, 2}, Initializer::normal(1));
  Parameter& table = parameters.declare("table", {classes, 2}, Initializer::normal(1), 16);
  parameters.allocate(*backend, DType::fp32);
  parameters.initialize(*backend, 1);
  std::vector<int32_t> ids(rows, -1);
  for (int32_t row = 0; row < rows; row += 7) ids[row] = row * 31 % classes;
  const Tensor labels = to_device(*backend, ids, {rows});
  const auto results = [&](const auto& loss_of) {
    parameters.forget_gradients();
    const Variable hidden{states.weight, Gradient(states.weight)};
    const Tensor scores = loss_of(hidden).scores;
    tape.backward({});
    return std::array{to_host<float>(*backend, scores),
                      to_host<float>(*backend, hidden.gradient.take(*backend)),
                      to_host<float>(*backend, table.gradient)};
  };
  const auto whole = results([&](const Variable& hidden) {
    return softmax_cross_entropy(tape, linear(tape, hidden, table, nullptr), labels, 0.1F, classes);
  });
  const auto blocks = results([&](const Variable& hidden) {
    return linear_cross_entropy(tape, hidden, table, labels, 0.1F);
  });
  EXPECT_EQ(blocks[0], whole[0]);
  EXPECT_EQ(blocks[1], whole[1]);
  EXPECT_THAT(blocks[2], testing::Pointwise(testing::FloatNear(1e-6F), whole[2]));
}

TEST_F(OnATape, InitialWeightsDependOnTheNameAndNotOnTheNeighbours) {
  Parameters other;
  other.declare("first", {3}, Initializer::normal(1));
  const Parameter& there = other.declare("same", {3, 2}, Initializer::normal(1));
  const Parameter& here = parameters.declare("same", {3, 2}, Initializer::normal(1), 16);
  for (Parameters* each : {&other, &parameters}) {
    each->allocate(*backend, DType::fp32);
    each->initialize(*backend, 5);
  }
  std::vector<float> expected = to_host<float>(*backend, there.weight);
  EXPECT_NE(expected[0], 0);
  expected.resize(32);
  EXPECT_EQ(to_host<float>(*backend, here.weight), expected);
}

TEST(BatchLoader, KeysDropoutOnTheExampleAndTheStepButNotOnTheRow) {
  const auto backend = make_reference_backend();
  BatchLoader loader(*backend, DType::fp32, 1);
  const auto keys = [&](const TextExamples& examples, int64_t step) {
    return to_host<int64_t>(*backend,
                            std::get<TextBatch>(loader.load(examples, step)).targets.row_keys);
  };
  const TextExamples alone{.ids = {7}, .targets = {{5, 1}, {0, 2}}};
  const TextExamples second{.ids = {3, 7}, .targets = {{1, 5, 1}, {0, 1, 3}}};
  EXPECT_EQ(keys(alone, 4)[1], keys(second, 4)[2]);
  EXPECT_NE(keys(alone, 4)[1], keys(alone, 4)[0]);
  EXPECT_NE(keys(alone, 4)[1], keys(alone, 5)[1]);
  EXPECT_NE(keys(second, 4)[0], keys(second, 4)[1]);
}

}  // namespace
}  // namespace ringtrain
