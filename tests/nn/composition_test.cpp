// Ways to combine ops, one by one. tests/conformance/composition.cpp draws hundreds more at random.

#include <cmath>
#include <limits>

#include "ringtrain/backends/reference/reference_backend.h"
#include "ringtrain/core/random.h"
#include "ringtrain/device/forwarding_backend.h"
#include "ringtrain/nn/replica.h"
#include "support/expect.h"
#include "support/layer_bench.h"

namespace ringtrain {
namespace {

using testing::Each;

/// A model of a few layers, of which `body` uses any.
struct Net final : Model {
  using Body = std::function<Variable(Net&, Tape&, const ImageBatch&)>;

  explicit Net(Body given) : body(std::move(given)) {}

  Loss forward(Tape& tape, const Batch& any) override {
    const auto& batch = std::get<ImageBatch>(any);
    return softmax_cross_entropy(tape, body(*this, tape, batch), batch.labels);
  }

  Body body;
  Conv2d conv{parameters(), "conv", 1, 4, {}};
  Dense first{parameters(), "first", 16, 16};
  Dense logits{parameters(), "logits", 16, 4};
};

class Composition : public testing::Test {
 protected:
  Composition() {
    for (int index = 0; index < 8; ++index) {
      examples.ids.push_back(index);
      examples.labels.push_back(index % 4);
    }
    RandomStream random(1);
    examples.pixels.resize(size_t{8} * 16);
    for (uint8_t& pixel : examples.pixels) pixel = static_cast<uint8_t>(random.below(256));
  }

  void build(Net::Body body) { build_on(*backend, std::move(body)); }
  void build_on(Backend& device, Net::Body body) {
    replica.emplace(device, std::make_unique<Net>(std::move(body)), DType::fp32, 1);
    // A step's first write must overwrite these.
    device.convert(replica->parameters().weights(), 1, {replica->parameters().gradients()});
  }

  double learn() {
    replica->parameters().forget_gradients();
    replica->learn(examples, 0, 8, totals);
    return totals.take().objective / 8;
  }

  Parameter& parameter(const std::string& name) {
    return *std::ranges::find(replica->parameters().all(), name, &Parameter::name);
  }

  void expect_true_gradient(const std::string& name) {
    learn();
    const Parameter& own = parameter(name);
    const std::vector<float> found = read_floats(*backend, own.gradient);
    std::vector<float> slopes;
    for (float& weight : std::span(own.weight.data<float>(), own.weight.elements())) {
      const float before = weight;
      weight = before + 1e-3F;
      const double above = learn();
      weight = before - 1e-3F;
      slopes.push_back(static_cast<float>((above - learn()) / 2e-3));
      weight = before;
    }
    EXPECT_GT(std::ranges::max(slopes), 0.01);
    EXPECT_THAT(found, testing::Pointwise(testing::FloatNear(2e-4), slopes));
  }

  std::unique_ptr<Backend> backend = make_reference_backend();
  RunningTotals totals{*backend};
  ImageExamples examples{{4, 4, 1, 4}};
  std::optional<Replica> replica;
};

TEST_F(Composition, DropoutWithoutAReluHasTheTrueGradient) {
  build([](Net& net, Tape& tape, const ImageBatch& batch) {
    return net.logits(tape, net.first(tape, flatten({batch.images}), Activation::none,
                                      tape.dropout(0.5, batch.row_keys)));
  });
  expect_true_gradient("first/weight");
}

TEST_F(Composition, PoolingStraightIntoTheLossHasTheTrueGradient) {
  build([](Net& net, Tape& tape, const ImageBatch& batch) {
    return flatten(max_pool(tape, net.conv(tape, {batch.images}), 2));
  });
  expect_true_gradient("conv/weight");
}

TEST_F(Composition, LogitsWithAReluHaveTheTrueGradient) {
  build([](Net& net, Tape& tape, const ImageBatch& batch) {
    return net.logits(tape, flatten({batch.images}), Activation::relu);
  });
  expect_true_gradient("logits/weight");
}

TEST_F(Composition, ACustomOpMayGiveOneTensorToTwoGradientsAndOverwriteWhatItTakes) {
  const auto doubled_sum = [](Tape& tape, const Variable& left, const Variable& right) {
    Variable sum = tape.output(DType::fp32, left.value.shape());
    tape.backend().convert(left.value, 2, {sum.value});
    tape.backend().convert(right.value, 2, {sum.value, true});
    tape.record({},
                [from = sum.gradient, one = left.gradient, other = right.gradient](Backend& on) {
                  const Tensor given = from.take(on);
                  on.convert(given, 2, {given});
                  one.add(on, given);
                  other.add(on, given);
                });
    return sum;
  };
  build([=](Net& net, Tape& tape, const ImageBatch& batch) {
    const Variable hidden = net.first(tape, flatten({batch.images}), Activation::tanh);
    return net.logits(tape, doubled_sum(tape, doubled_sum(tape, hidden, hidden), hidden));
  });
  expect_true_gradient("first/weight");
}

TEST_F(Composition, AnUnusedLayerAndAnUnusedBranchThatOverflowsGetZeros) {
  build([](Net& net, Tape& tape, const ImageBatch& batch) {
    const Variable pixels = flatten({batch.images});
    net.first(tape, multiply(tape, pixels, std::numeric_limits<float>::infinity()),
              Activation::silu);
    return net.logits(tape, pixels);
  });
  expect_true_gradient("logits/weight");
  EXPECT_THAT(read_floats(*backend, parameter("first/weight").gradient), Each(0));
  EXPECT_THAT(read_floats(*backend, parameter("conv/weight").gradient), Each(0));
}

TEST_F(Composition, AStepThatThrewCanBeRetried) {
  int failures = 0;
  build([&](Net& net, Tape& tape, const ImageBatch& batch) {
    const Variable hidden = net.first(tape, flatten({batch.images}), Activation::relu);
    if (failures == 1) throw std::bad_alloc();
    tape.record({}, [&](Backend&) { require(failures != 2, "in the backward pass"); });
    return net.logits(tape, hidden);
  });
  const double loss = learn();
  const std::vector<float> gradients = read_floats(*backend, replica->parameters().gradients());
  for (failures = 1; failures <= 2; ++failures) EXPECT_ANY_THROW(learn());
  EXPECT_EQ(learn(), loss);
  EXPECT_EQ(read_floats(*backend, replica->parameters().gradients()), gradients);
  EXPECT_EQ(parameter("first/weight").pending_uses, 0);
}

TEST_F(Composition, TheLossReusesTheMemoryOfLogitsThatNothingElseHolds) {
  Tape tape(*backend, DType::fp32, 1);
  const Tensor labels = to_device<int32_t>(*backend, {0}, {1});
  Variable logits = tape.output(DType::fp32, {1, 2});
  backend->fill_zero(logits.value);
  const Gradient gradient = logits.gradient;
  const void* address = logits.value.raw();
  softmax_cross_entropy(tape, logits, labels);
  EXPECT_NE(gradient.take(*backend).raw(), address);
  softmax_cross_entropy(tape, std::move(logits), labels);
  EXPECT_EQ(gradient.take(*backend).raw(), address);
}

TEST_F(Composition, AMistakeNamesTheOpOrTheLayerAndTheShapes) {
  const auto trying = [&](const std::function<Variable(Net&, Tape&, const Variable&)>& body) {
    build([=](Net& net, Tape& tape, const ImageBatch& batch) {
      return body(net, tape, {batch.images});
    });
    return [&] { learn(); };
  };
  using V = const Variable&;
  EXPECT_THAT(trying([](Net& net, Tape& tape, V x) { return add(tape, x, net.conv(tape, x)); }),
              fails("add:", "[8, 2, 2, 4]", "[8, 4, 4, 1]"));
  EXPECT_THAT(trying([](Net& net, Tape& tape, V x) { return net.first(tape, x); }),
              fails("first/weight", "flatten()"));
  EXPECT_THAT(
      trying([](Net& net, Tape& tape, V x) { return concatenate(tape, {x, net.conv(tape, x)}); }),
      fails("concatenate:", "last axis"));
  EXPECT_THAT(trying([](Net&, Tape& tape, V x) { return max_pool(tape, x, 5); }),
              fails("max_pool:", "window of 5", "[8, 4, 4, 1]"));
  EXPECT_THAT(trying([](Net&, Tape& tape, V x) { return average_pool(tape, x, 0); }),
              fails("average_pool:", "stride 0"));
  EXPECT_THAT(trying([](Net&, Tape& tape, V x) { return global_average_pool(tape, flatten(x)); }),
              fails("4 axes"));
  EXPECT_THAT(trying([](Net& net, Tape& tape, V x) {
                return net.conv.pooled(tape, x, Activation::relu, 0);
              }),
              fails("window of 0"));
}

TEST_F(Composition, HeadsThatDoNotFitAreRefusedByTheLayersName) {
  Parameters parameters;
  for (const int64_t heads : {0, 3, 1}) {
    EXPECT_THAT([&] { MultiHeadAttention(parameters, "self", 8, heads, 1, 2); },
                refuses("self", "multiple of the heads"));
  }
}

TEST_F(Composition, TextWithAnUntiedOutputLayerCountsItsSequences) {
  struct Untied final : Model {
    Loss forward(Tape& tape, const Batch& any) override {
      const auto& batch = std::get<TextBatch>(any);
      return softmax_cross_entropy(tape, head(tape, embedding.embed(tape, batch.targets, 0)),
                                   batch.labels);
    }

    TiedEmbedding embedding{parameters(), "embedding", 5, 4};
    Dense head{parameters(), "head", 4, 5};
  };
  Replica text(*backend, std::make_unique<Untied>(), DType::bf16, 1);
  text.evaluate(TextExamples{.ids = {0, 1}, .targets = {{3, 1, 4, 2, 1}, {0, 2, 5}}}, totals);
  EXPECT_EQ(totals.take().sequences, 2);
}

TEST_F(Composition, ALabelBeyondTheLogitsIsAnErrorEvenWhereTheHostCannotReadIt) {
  struct Gpu : ForwardingBackend {
    using ForwardingBackend::ForwardingBackend;
    const DeviceInfo& info() const override { return own; }
    DeviceInfo own{.kind = "cuda", .host_memory = false};
  } gpu(*backend);
  build_on(gpu, [](Net& net, Tape& tape, const ImageBatch& batch) {
    return net.logits(tape, flatten({batch.images}));
  });
  examples.labels[5] = 4;
  EXPECT_THAT([&] { learn(); }, fails("labels go up to 4", "4 entries"));
  replica.reset();
}

}  // namespace
}  // namespace ringtrain
