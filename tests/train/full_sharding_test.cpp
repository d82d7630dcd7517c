#include "ringtrain/backends/reference/reference_backend.h"
#include "ringtrain/checkpoint/checkpoint.h"
#include "ringtrain/comm/transport/thread_transport.h"
#include "ringtrain/models/workloads.h"
#include "ringtrain/nn/layers.h"
#include "ringtrain/parallel/distributed_optimizer.h"
#include "support/expect.h"

namespace ringtrain {
namespace {

using testing::FloatNear;
using testing::Pointwise;

constexpr ImageFeatures pictures{3, 3, 1, 4};
constexpr int64_t width = 9;

/// Uses its blocks in every way that no built-in model does.
class OddModel final : public Model {
 public:
  Loss forward(Tape& tape, const Batch& any) override {
    const auto& batch = std::get<ImageBatch>(any);
    const auto in_block = [](Tape& outer, const Dense& layer, const Variable& x) {
      return outer.block(
          [&layer, x](Tape& own) { return std::vector{layer(own, x, Activation::gelu)}; })[0];
    };
    Variable x = in_block(tape, swaps_layers ? wide_in_ : first_, flatten({batch.images}));
    x = in_block(tape, shared_, x);
    x = tape.block([=, this](Tape& own) {
      return std::vector{wide_out_(own, in_block(own, wide_in_, x))};
    })[0];
    x = tape.block([x](Tape& own) { return std::vector{multiply(own, x, 2)}; })[0];
    x = between_(tape, x);
    x = in_block(tape, last_, in_block(tape, shared_, x));
    if (adds_a_block) x = in_block(tape, shared_, x);
    return image_loss(tape, logits_(tape, x), batch);
  }

  bool swaps_layers = false;
  bool adds_a_block = false;

 private:
  Dense first_{parameters(), "first", width, width};
  Dense shared_{parameters(), "shared", width, width};
  Dense wide_in_{parameters(), "wide_in", width, 300};
  Dense wide_out_{parameters(), "wide_out", 300, width};
  Dense between_{parameters(), "between", width, width};
  Dense unused_{parameters(), "unused", width, width};
  Dense last_{parameters(), "last", width, width};
  Dense logits_{parameters(), "logits", width, pictures.classes};
};

struct Rank {
  Rank(Communicator& world, const DeviceSettings& settings)
      : communicator(world),
        replica(*backend, std::make_unique<OddModel>(), DType::fp32, 1,
                training_memory(*backend, world, settings, pictures)),
        optimizer(world, replica,
                  OptimizerSettings(training_hparams().define({{"optimizer", "momentum"},
                                                               {"learning_rate_constant", 0.1},
                                                               {"weight_decay", 0.1},
                                                               {"clip_grad_norm", 0.5}})),
                  settings) {
    replica.recompute_blocks(settings.recompute);
  }

  /// Five images in two micro-batches, so that some ranks have none.
  void step(int64_t step, const std::function<void()>& after_op = [] {}) {
    optimizer.begin_step(step);
    for (const int pass : {0, 1}) {
      std::vector<int64_t> ids;
      for (int64_t id = pass * communicator.size() + communicator.rank(); id < 5;
           id += int64_t{2} * communicator.size()) {
        ids.push_back(5 * step + id);
      }
      replica.learn(examples.read(ids), step, 5, totals, [&] {
        if (pass == 1) optimizer.send_ready_gradients();
        after_op();
      });
    }
    optimizer.finish_step();
  }

  /// All that a checkpoint would hold, on rank 0.
  std::vector<float> collect() {
    ArrayCollector collector(*backend, communicator,
                             arrays_to_save(replica, optimizer.local().state(), communicator));
    std::vector<float> all;
    for (size_t index = 0; index < collector.arrays().size(); ++index) {
      const Tensor array = collector.collect(index);
      all.insert(all.end(), array.data<float>(), array.data<float>() + array.elements());
    }
    return all;
  }

  OddModel& model() const { return dynamic_cast<OddModel&>(replica.model()); }

  Communicator& communicator;
  RandomExamples examples{{"", pictures}};
  std::unique_ptr<Backend> backend = make_reference_backend();
  Replica replica;
  DistributedOptimizer optimizer;
  RunningTotals totals{*backend};
};

constexpr DeviceSettings fully_sharded{.strategy = Strategy::fully_sharded};

std::vector<float> trained(const std::vector<int>& nodes, const DeviceSettings& settings,
                           const std::function<void(Rank&, int64_t step)>& before_step = {}) {
  std::vector<float> result;
  run_on_threads({nodes}, [&](Communicator& communicator) {
    Rank rank(communicator, settings);
    for (int64_t step = 0; step < 3; ++step) {
      if (before_step) before_step(rank, step);
      rank.step(step);
    }
    std::vector<float> all = rank.collect();
    if (communicator.rank() == 0) result = std::move(all);
  });
  return result;
}

TEST(FullSharding, EqualsMirroredHoweverTheRanksLieOnNodes) {
  const std::vector<float> expected = trained({0}, {});
  for (const std::vector<int>& nodes : std::vector<std::vector<int>>{
           {0}, {0, 0}, {0, 1, 2}, {0, 0, 1, 1}, {0, 1, 0, 1, 0, 1}, {0, 0, 0, 0, 1, 1, 1}}) {
    for (const bool recompute : {false, true}) {
      EXPECT_THAT(trained(nodes, {.strategy = Strategy::fully_sharded, .recompute = recompute}),
                  Pointwise(FloatNear(1e-6), expected))
          << nodes.size() << " ranks";
    }
  }
}

TEST(FullSharding, GivesEachRankAnEqualPartOfEverything) {
  run_on_threads(4, [&](Communicator& communicator) {
    const Rank rank(communicator, fully_sharded);
    const Parameters& parameters = rank.replica.parameters();
    // Each of the four units that have parameters is padded.
    EXPECT_LT(parameters.weights().elements(), parameters.count() / 4 + 6 * Parameters::alignment);
    EXPECT_EQ(parameters.gradients().elements(), parameters.weights().elements());
    EXPECT_EQ(rank.optimizer.local().state().ranges()[0].count, parameters.weights().elements());
  });
}

TEST(FullSharding, AnEvaluationBetweenStepsChangesNothing) {
  const auto evaluate = [](Rank& rank, int64_t step) {
    const std::vector<int64_t> ids(rank.communicator.rank(), step);
    EXPECT_EQ(rank.replica.evaluate(rank.examples.read(ids), rank.totals).size(), ids.size());
  };
  EXPECT_EQ(trained({0, 0, 0}, fully_sharded, evaluate), trained({0, 0, 0}, fully_sharded));
}

TEST(FullSharding, AStepThatThrewOnEveryRankCanBeRetried) {
  const auto fail_first = [](Rank& rank, int64_t step) {
    int ops = 0;
    EXPECT_THAT([&] { rank.step(step, [&] { require(++ops < 5 + 4 * step, "a bad batch"); }); },
                fails("a bad batch"));
  };
  EXPECT_EQ(trained({0, 0}, fully_sharded, fail_first), trained({0, 0}, fully_sharded));
}

TEST(FullSharding, NamesAParameterThatMovesToAnotherBlock) {
  run_on_threads(1, [&](Communicator& alone) {
    Rank rank(alone, fully_sharded);
    rank.model().swaps_layers = true;
    EXPECT_THAT([&] { rank.step(0); }, fails("wide_in/weight is used outside block 3"));
    rank.model().swaps_layers = false;
    rank.model().adds_a_block = true;
    EXPECT_THAT([&] { rank.step(0); }, fails("more than the 6 blocks"));
  });
}

TEST(FullSharding, SaysWhatAnOwnLoopLacks) {
  run_on_threads(1, [&](Communicator& alone) {
    const Rank rank(alone, fully_sharded);
    EXPECT_THAT([&] { training_memory(*rank.backend, alone, fully_sharded); }, fails("features"));
    EXPECT_THAT([&] { broadcast_parameters(alone, rank.replica); }, fails("Leave the call out"));
    const Replica whole(*rank.backend, std::make_unique<OddModel>(), DType::fp32, 1);
    const OptimizerSettings adam(training_hparams());
    EXPECT_THAT([&] { DistributedOptimizer(alone, whole, adam, fully_sharded); },
                fails("training_memory()"));
  });
}

}  // namespace
}  // namespace ringtrain
