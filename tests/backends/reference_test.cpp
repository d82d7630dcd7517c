#include <cmath>

#include "conformance/gtest_cases.h"
#include "ringtrain/backends/reference/reference_backend.h"
#include "ringtrain/device/forwarding_backend.h"
#include "ringtrain/device/ops/op.h"
#include "ringtrain/device/transfer.h"
#include "support/expect.h"

namespace ringtrain {
namespace {

using namespace ops;
using testing::ElementsAre;
using testing::FloatEq;
using testing::FloatNear;

// Against itself the reference shows that it keeps to its tensors, and that its gradients are true.
const bool registered = register_conformance_tests("ReferenceConformance", make_reference_backend);

class Reference : public testing::Test {
 protected:
  Tensor floats(const std::vector<float>& values, Shape shape) {
    return to_device(backend, values, shape);
  }
  Tensor integers(const std::vector<int32_t>& values) {
    return to_device(backend, values, {std::ssize(values)});
  }
  Tensor blank(Shape shape) { return backend.allocate(DType::fp32, shape); }
  std::vector<float> read(const Tensor& tensor) { return to_host<float>(backend, tensor); }

  std::unique_ptr<Backend> owned = make_reference_backend();
  Backend& backend = *owned;
};

TEST_F(Reference, LinearMultipliesByTheTransposedWeight) {
  const Linear op{.input = floats({1, 2}, {1, 2}),
                  .weight = floats({3, 4, -5, 1}, {2, 2}),
                  .bias = floats({10, 1}, {2}),
                  .activation = Activation::relu,
                  .output = blank({1, 2})};
  backend.run(op);
  EXPECT_THAT(read(op.output), ElementsAre(21, 0));
}

TEST_F(Reference, ConvolutionCorrelatesWithStrideAndPadding) {
  const Convolution op{.input = floats({1, 2, 3, 4}, {1, 2, 2, 1}),
                       .weight = floats({1000, 100, 10, 1}, {1, 2, 2, 1}),
                       .stride = 2,
                       .padding = 1,
                       .output = blank({1, 2, 2, 1})};
  backend.run(op);
  EXPECT_THAT(read(op.output), ElementsAre(1, 20, 300, 4000));
}

TEST_F(Reference, CausalAttentionSeesOnlyEarlierKeys) {
  const Sequences sequences{integers({0, 2}), 2};
  const Attention op{.query = floats({5, std::log(3.0F), 9}, {3, 1}),
                     .key_value = floats({0, 4, 1, 8, 7, 7}, {3, 2}),
                     .queries = sequences,
                     .keys = sequences,
                     .causal = true,
                     .output = blank({3, 1})};
  backend.run(op);
  EXPECT_THAT(read(op.output), ElementsAre(4, FloatEq(0.25 * 4 + 0.75 * 8), 0));
}

TEST_F(Reference, LossSmoothsOverTheClassesAndRanksTiesByPlace) {
  const SoftmaxCrossEntropy op{.logits = floats({0, 0, std::log(2.0F), 99}, {1, 4}),
                               .labels = integers({1}),
                               .classes = 3,
                               .smoothing = 0.3F,
                               .scores = blank({1, 3})};
  backend.run(op);
  EXPECT_THAT(read(op.scores), ElementsAre(FloatNear(0.9 * std::log(4) + 0.1 * std::log(2), 1e-6),
                                           FloatEq(std::log(4.0F)), 2));
}

TEST_F(Reference, NamesTheOpAndTheShapesOfABadOperand) {
  const Linear op{.input = blank({3, 5}), .weight = blank({7, 4}), .output = blank({3, 7})};
  EXPECT_THAT([&] { backend.run(op); },
              fails("linear: weight is fp32 [7, 4] but must be fp32 [7, 5]"));
}

TEST_F(Reference, RejectsALabelBeyondTheClasses) {
  const SoftmaxCrossEntropy op{
      .logits = blank({1, 8}), .labels = integers({5}), .classes = 5, .scores = blank({1, 3})};
  EXPECT_THAT([&] { backend.run(op); }, fails("labels[0] is 5"));
}

// The suite must be able to fail: each of these backends has one small fault.

/// The reference, except that `fault` stands in for one op. It is given the reference to run on.
template <class Operands>
class Faulty final : public ForwardingBackend {
 public:
  using Fault = std::function<void(Backend& reference, Operands op)>;

  Faulty(Backend& reference, Fault fault)
      : ForwardingBackend(reference), reference_(reference), fault_(std::move(fault)) {}

 private:
  void execute(const Op& op) override {
    if (const auto* operands = op.as<Operands>()) return fault_(reference_, *operands);
    ForwardingBackend::execute(op);
  }

  Backend& reference_;
  Fault fault_;
};

template <class Operands>
auto running(const std::string& name, const typename Faulty<Operands>::Fault& fault) {
  return [=] {
    const auto reference = make_reference_backend();
    Faulty<Operands> backend(*reference, fault);
    for (const ConformanceCase& each : conformance_cases()) {
      if (each.name == name) each.run(backend);
    }
  };
}

TEST(Conformance, CatchesOneLostTermOfALongSum) {
  const auto fault = [](Backend& backend, Linear op) {
    if (op.input.columns() > 1024) {
      const Tensor changed = backend.allocate(op.input.dtype(), op.input.shape());
      backend.copy(op.input, changed, Stream::compute);
      backend.fill_zero(changed.slice(op.input.columns() - 1, {1}));
      op.input = changed;
    }
    backend.run(op);
  };
  EXPECT_THAT(running<Linear>("linear_fp32", fault), fails("from 1031 to 70", "the reference"));
  EXPECT_THAT(running<Linear>("linear_bf16", fault), fails("from 1031 to 70", "the reference"));
}

TEST(Conformance, CatchesAnOverwriteThatReadsTheOldValue) {
  const auto fault = [](Backend& backend, SumSquares op) {
    if (!std::exchange(op.output.add, true)) *op.output.tensor.data<double>() *= 0;
    backend.run(op);
  };
  EXPECT_THAT(running<SumSquares>("sum_squares", fault), fails("nan"));
}

TEST(Conformance, CatchesAChangedInput) {
  const auto fault = [](Backend& backend, const Momentum& op) {
    backend.run(op);
    backend.fill_zero(op.update.gradient);
  };
  EXPECT_THAT(running<Momentum>("momentum_fp32", fault), fails("gradient", "it is an input"));
}

TEST(Conformance, CatchesAWritePastASlice) {
  const auto fault = [](Backend& backend, const Convert& op) {
    backend.run(op);
    if (op.output.add) op.output.tensor.data<float>()[op.input.elements()] = 0;
  };
  EXPECT_THAT(running<Convert>("convert_fp32", fault), fails("outside the tensor"));
}

TEST(Conformance, CatchesALastBitThatVaries) {
  const auto fault = [calls = 0](Backend& backend, const Embedding& op) mutable {
    backend.run(op);
    if (++calls % 2 == 0 || op.output.elements() == 0) return;
    *op.output.data<float>() = std::nextafter(*op.output.data<float>(), 9.0F);
  };
  EXPECT_THAT(running<Embedding>("embedding", fault), fails("the same call gave"));
}

TEST(Conformance, CatchesAGradientThatIsOnePercentOff) {
  const auto fault = [](Backend& backend, const AttentionBackward& op) {
    backend.run(op);
    if (op.gradients.query) backend.convert(op.gradients.query, 1.01F, {op.gradients.query});
  };
  EXPECT_THAT(running<AttentionBackward>("attention_finite_differences", fault),
              fails("the query", "finite differences give"));
  EXPECT_THAT(running<AttentionBackward>("attention_backward_fp32", fault),
              fails("query gradient"));
}

TEST(Conformance, CatchesAnotherDropoutMask) {
  const auto fault = [](Backend& backend, Attention op) {
    op.dropout.site += 1;
    backend.run(op);
  };
  EXPECT_THAT(running<Attention>("attention_bf16", fault), fails("dropout 0.3"));
}

TEST(Conformance, CatchesSmoothingOverThePaddedColumns) {
  const auto fault = [](Backend& backend, SoftmaxCrossEntropy op) {
    op.smoothing *= static_cast<float>(op.classes) / static_cast<float>(op.logits.columns());
    backend.run(op);
  };
  EXPECT_THAT(running<SoftmaxCrossEntropy>("softmax_cross_entropy_bf16", fault),
              fails("37 classes"));
}

TEST(RandomGraphs, CatchABackwardOpThatForgetsItsDropout) {
  const auto fault = [](Backend& backend, ActivateBackward op) {
    op.forward.dropout = {};
    backend.run(op);
  };
  EXPECT_THAT(running<ActivateBackward>("random_graphs_fp32", fault), fails("away from"));
  EXPECT_THAT(running<ActivateBackward>("random_graphs_bf16", fault), fails("away from"));
}

TEST(RandomGraphs, CatchAnOpThatOverwritesWhereItShouldAdd) {
  const auto fault = [](Backend& backend, PoolBackward op) {
    op.input_gradient.add = false;
    backend.run(op);
  };
  EXPECT_THAT(running<PoolBackward>("random_graphs_fp32", fault), fails("away from"));
}

}  // namespace
}  // namespace ringtrain
