#include "ringtrain/train/trainer.h"

#include <cmath>
#include <numeric>
#include <random>
#include <set>
#include <thread>

#include "ringtrain/comm/transport/thread_transport.h"
#include "ringtrain/models/workloads.h"
#include "ringtrain/train/evaluation.h"
#include "support/expect.h"
#include "train/lookup_model.h"

namespace ringtrain {
namespace {

using testing::Each;
using testing::FloatNear;
using testing::Pointwise;

struct Rank : LookupReplica {
  Rank(Communicator& communicator, Split& examples, Batching batching)
      : trainer(replica, communicator, examples, {.batching = batching, .epochs = 1},
                OptimizerSettings(training_hparams()), {}) {}

  Trainer trainer;
};

void expect_one_even_epoch(int examples, int batch, int ranks, int steps) {
  Sentences sentences(std::vector<std::vector<int32_t>>(examples, {1}));
  std::vector<std::vector<float>> weights(ranks);
  run_on_threads(ranks, [&](Communicator& communicator) {
    Rank rank(communicator, sentences, {.total = batch});
    while (rank.trainer.position().epoch == 0) rank.trainer.step();
    EXPECT_EQ(rank.trainer.steps_done(), steps);
    EXPECT_EQ(rank.trainer.take_totals().count, examples);
    weights[communicator.rank()] = rank.weights();
  });
  std::vector<int64_t> every_id(examples);
  std::iota(every_id.begin(), every_id.end(), 0);
  EXPECT_THAT(sentences.ids_read, testing::UnorderedElementsAreArray(every_id));
  EXPECT_THAT(weights, Each(weights[0]));
  EXPECT_NE(weights[0], LookupReplica().weights());
}

TEST(Trainer, UsesEachExampleOnceWhenRanksDoNotDivideTheBatches) {
  expect_one_even_epoch(9, 2, 2, 5);
}

TEST(Trainer, UsesEachExampleOnceWithMoreRanksThanExamples) { expect_one_even_epoch(2, 3, 3, 1); }

TEST(Trainer, AveragesOverTokensAndNotOverRanksOrPasses) {
  Sentences sentences({{1}, {2, 2, 2}});
  // The label has a probability of exp(-4) after token 1, and of 1 after token 2.
  const std::vector<float> logits{0, 0, 0, std::log(std::exp(4.0F) - 1), 40, 0};
  const float pull = (1 - std::exp(-4.0F)) / 4;
  for (const auto& [ranks, micro_batches] : {std::pair{1, 1}, {2, 1}, {1, 2}, {2, 3}}) {
    run_on_threads(ranks, [&](Communicator& communicator) {
      Rank rank(communicator, sentences, {.total = 4, .micro_batches = micro_batches});
      rank.set_weights(logits);
      rank.trainer.step();
      const Totals totals = rank.trainer.take_totals();
      EXPECT_NEAR(totals.objective / totals.count, 1, 1e-6);
      EXPECT_THAT(rank.gradient(),
                  Pointwise(FloatNear(1e-6), std::vector<float>{0, 0, -pull, pull, 0, 0}));
    });
  }
}

TEST(Trainer, SkipsAStepOnEveryRankIfOneGradientIsNotFinite) {
  Sentences sentences({{1}, {2}});
  const std::vector<float> logits{1, 1, INFINITY, 1, 1, 1};
  run_on_threads(2, [&](Communicator& communicator) {
    Rank rank(communicator, sentences, {.total = 2});
    rank.set_weights(logits);
    rank.trainer.step();
    EXPECT_EQ(rank.weights(), logits);
    EXPECT_EQ(rank.trainer.optimizer().read_guard().skipped, 1);
  });
}

TEST(Evaluation, CountsEachExampleOnceOnAnyNumberOfRanks) {
  Sentences sentences({{1}, {2}, {1}, {1}, {2}, {1}, {1}, {1}, {2}, {1}});
  for (const int ranks : {1, 3, 4}) {
    run_on_threads(ranks, [&](Communicator& communicator) {
      LookupReplica lookup;
      lookup.set_weights({0, 0, 1, 0, 0, 1});
      const Totals totals =
          evaluate(lookup.replica, sentences, TextFeatures(), {{.total = 4}}, communicator)->totals;
      EXPECT_EQ(totals.count, 10);
      EXPECT_EQ(totals.correct, 7);
    });
  }
}

TEST(Evaluation, RanksReadConsecutiveExamplesOfTheFirstBatches) {
  run_on_threads(3, [&](Communicator& communicator) {
    Sentences sentences(std::vector<std::vector<int32_t>>(40, {1, 2}));
    LookupReplica lookup;
    const EvaluationPlan plan{.batching = {.total = 8, .micro_batches = 2}, .max_batches = 3};
    EXPECT_EQ(evaluate(lookup.replica, sentences, TextFeatures(), plan, communicator)->totals.count,
              24);
    const int first = 4 * communicator.rank();
    EXPECT_THAT(sentences.ids_read, testing::ElementsAre(first, first + 1, first + 2, first + 3));
  });
}

TEST(Evaluation, GivesNothingAnywhereIfOneRankIsInterrupted) {
  Sentences sentences({{1}, {2}, {1}});
  run_on_threads(2, [&](Communicator& communicator) {
    LookupReplica lookup;
    EXPECT_FALSE(evaluate(
        lookup.replica, sentences, TextFeatures(),
        {.batching = {.total = 2}, .interrupted = [&] { return communicator.rank() == 1; }},
        communicator));
  });
}

/// A small transformer on its own DistributedOptimizer, with one bucket for each parameter.
struct TransformerRank {
  explicit TransformerRank(Communicator& communicator)
      : replica(*backend, models().at("transformer").make(hparams(), workload.features),
                DType::fp32, 1),
        optimizer(communicator, replica, OptimizerSettings(hparams()),
                  {.allreduce = AllreduceAlgorithm::ring, .fusion_threshold = 0}) {}

  static HParams hparams() {
    HParams hparams = hparams_sets().at("transformer_tiny").hparams;
    hparams.apply_overrides(
        "hidden_size=8,filter_size=8,num_hidden_layers=1,learning_rate_warmup_steps=1");
    return hparams;
  }

  void step(int64_t step, const Examples& examples, const std::function<void()>& after_op) {
    optimizer.begin_step(step);
    replica.learn(examples, step, 15, totals, [&] {
      optimizer.send_ready_gradients();
      after_op();
    });
    optimizer.finish_step();
  }

  static inline const Workload workload{"", TextFeatures{11, true}, 1, 5};
  std::unique_ptr<Backend> backend = make_reference_backend();
  Replica replica;
  DistributedOptimizer optimizer;
  RunningTotals totals{*backend};
};

TEST(DistributedOptimizer, GivesTheSameBitsWhateverTheDelays) {
  const RandomExamples examples(TransformerRank::workload);
  std::set<std::vector<float>> outcomes;
  std::mutex mutex;
  for (int run = 0; run < 10; ++run) {
    run_on_threads(3, [&](Communicator& communicator) {
      TransformerRank rank(communicator);
      std::minstd_rand random(1 + 3 * run + communicator.rank());
      for (int64_t step = 0; step < 3; ++step) {
        rank.step(step, examples.read(std::array{3 * step + communicator.rank()}),
                  [&] { std::this_thread::sleep_for(std::chrono::microseconds(random() % 300)); });
      }
      const std::lock_guard lock(mutex);
      outcomes.insert(to_host<float>(*rank.backend, rank.replica.parameters().weights()));
    });
  }
  EXPECT_EQ(outcomes.size(), 1);
}

TEST(DistributedOptimizer, SumsEarlyBucketsWhileTheBackwardPassGoesOn) {
  const RandomExamples examples(TransformerRank::workload);
  run_on_threads(2, [&](Communicator& communicator) {
    TransformerRank rank(communicator);
    const auto& all = rank.replica.parameters().all();
    std::vector<float> during;
    rank.step(0, examples.read(std::array<int64_t, 1>{communicator.rank()}), [&] {
      if (!during.empty() || !all.front().has_gradient) return;
      communicator.barrier("whatever has started is finished");
      EXPECT_GT(all.back().pending_uses, 0);
      during = to_host<float>(*rank.backend, all.front().gradient);
    });
    EXPECT_EQ(during, to_host<float>(*rank.backend, all.front().gradient));
  });
}

TEST(Batching, AResumedRunKeepsItsTotalAndEachRanksLoad) {
  const Batching fresh = Batching::from(training_hparams(), 4);
  EXPECT_EQ(fresh.total, 256);
  EXPECT_EQ(fresh.micro_batches, 1);
  const Batching resumed = Batching::from(training_hparams(), 3, fresh.total);
  EXPECT_EQ(resumed.total, 256);
  EXPECT_EQ(resumed.micro_batches, 2);
}

}  // namespace
}  // namespace ringtrain
