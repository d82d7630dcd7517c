#include "ringtrain/decode/search.h"

#include <cmath>

#include "ringtrain/backends/cpu/cpu_backend.h"
#include "ringtrain/models/registry.h"
#include "support/expect.h"

namespace ringtrain {
namespace {

using Tokens = std::vector<int32_t>;
using testing::ElementsAre;

/// An untrained transformer, whose outputs have many lengths because its vocabulary is so small.
class Search : public testing::TestWithParam<bool> {
 protected:
  static HParams hparams() {
    HParams small = hparams_sets().at("transformer_tiny").hparams;
    small.apply_overrides("hidden_size=16,filter_size=24,num_heads=2,initializer_gain=8");
    return small;
  }

  std::vector<Hypothesis> decode(const std::string& settings, std::span<const Request> some) {
    Log log;
    std::vector<Hypothesis> best;
    for (const auto& found :
         search(replica, features, some,
                SearchSettings::from("extra_length=6," + settings, GetParam(), log))) {
      best.push_back(found.at(0));
    }
    return best;
  }

  /// By the forward pass of training, which has no cache.
  std::pair<Tokens, double> predictions_and_log_probability(const Request& request,
                                                            const Tokens& targets) {
    const auto sequence = [](const Tokens& tokens) {
      return TokenSequences{tokens, {0, static_cast<int32_t>(tokens.size())}};
    };
    Tokens inputs = request.tokens;
    inputs.push_back(end_token);
    RunningTotals totals(*backend);
    Tokens best = replica.evaluate(
        TextExamples{{0}, GetParam() ? sequence(inputs) : TokenSequences(), sequence(targets)},
        totals);
    return {best, -totals.take().cross_entropy};
  }

  static Tokens closed(const Request& request, Tokens tokens) {
    if (tokens.size() < request.tokens.size() + 6) tokens.push_back(end_token);
    return tokens;
  }

  TextFeatures features{7, GetParam()};
  std::unique_ptr<Backend> backend = make_cpu_backend({});
  Replica replica{*backend, models().at("transformer").make(hparams(), features), DType::fp32, 3};
  std::vector<Request> requests = [] {
    RandomStream random(1);
    std::vector<Request> drawn(24);
    for (size_t at = 0; at < drawn.size(); ++at) {
      drawn[at] = {static_cast<int64_t>(at), Tokens(at % 8)};
      for (int32_t& token : drawn[at].tokens) token = 2 + static_cast<int32_t>(random.below(5));
    }
    return drawn;
  }();
};

TEST_P(Search, ABeamOfOneIsGreedyWithoutTheCache) {
  const std::vector<Hypothesis> outputs = decode("beam_size=1", requests);
  int compared = 0;
  for (const Request& request : requests) {
    const Tokens found = closed(request, outputs[request.number].tokens);
    const Tokens best = predictions_and_log_probability(request, found).first;
    for (size_t at = GetParam() ? 0 : request.tokens.size(); at < found.size(); ++at) {
      if (best[at] == padding_token) continue;  // A search never chooses it.
      EXPECT_EQ(found[at], best[at]);
      ++compared;
    }
  }
  EXPECT_GT(compared, 30);
}

TEST_P(Search, CachedProbabilitiesEqualUncachedOnes) {
  for (const char* settings : {"beam_size=4,alpha=2", "sampling_method=random"}) {
    const std::vector<Hypothesis> outputs = decode(settings, requests);
    std::set<size_t> extra_lengths;
    for (const Request& request : requests) {
      const Hypothesis& best = outputs[request.number];
      double wanted = predictions_and_log_probability(request, closed(request, best.tokens)).second;
      if (!GetParam() && !request.tokens.empty())
        wanted -= predictions_and_log_probability(request, request.tokens).second;
      EXPECT_NEAR(best.log_probability, wanted, 1e-4) << settings << request.number;
      extra_lengths.insert(best.tokens.size() - request.tokens.size());
    }
    EXPECT_GT(extra_lengths.size(), 1) << settings;
  }
}

TEST_P(Search, OutputsDoNotDependOnTheBatch) {
  for (const char* settings : {"beam_size=3", "sampling_method=random,sampling_temp=2"}) {
    const std::vector<Hypothesis> together = decode(settings, requests);
    for (const Request& request : requests) {
      EXPECT_EQ(decode(settings, {&request, 1})[0].tokens, together[request.number].tokens);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(WithAndWithoutInputs, Search, testing::Bool());

/// Searches a model in which the last token alone gives the probabilities of the next.
Hypothesis search_table(const std::string& overrides, const std::vector<std::vector<float>>& table,
                        uint64_t number = 0) {
  Log log;
  const SearchSettings settings = SearchSettings::from(overrides, true, log);
  std::vector<std::vector<float>> logits = table;
  for (auto& row : logits)
    std::ranges::transform(row, row.begin(), [](float p) { return std::log(p); });
  Beam beam(settings, {}, 9, 0, number);
  while (!beam.alive().empty()) {
    std::vector<NextToken> predictions;
    for (const Hypothesis& one : beam.alive())
      predictions.push_back({logits[one.tokens.empty() ? 0 : one.tokens.back()], 0});
    beam.advance(predictions, 0);
  }
  return beam.best();
}

TEST(Beam, FindsWhatGreedySearchMisses) {
  const std::vector<std::vector<float>> table{
      {0, 0, 0.6, 0.4}, {}, {0, 0.4, 0.3, 0.3}, {0, 0.9, 0.05, 0.05}};
  EXPECT_THAT(search_table("beam_size=1", table).tokens, ElementsAre(2));
  EXPECT_THAT(search_table("beam_size=2", table).tokens, ElementsAre(3));
}

TEST(Beam, TakesTheLongerOutputFromTheAlphaThatTheFormulaGives) {
  // ln 0.45 / (7 / 6)^alpha passes ln 0.55 at an alpha of 1.878.
  const std::vector<std::vector<float>> table{{0, 0.55, 0.45}, {}, {0, 1, 0}};
  EXPECT_THAT(search_table("beam_size=2,alpha=1.87", table).tokens, ElementsAre());
  EXPECT_THAT(search_table("beam_size=2,alpha=1.89", table).tokens, ElementsAre(2));
}

TEST(Beam, SamplesFromTheFewestTokensThatReachTopP) {
  const std::vector<float> ends{0, 1, 0, 0, 0};
  const std::vector<std::vector<float>> table{{0, 0, 0.1, 0.6, 0.3}, {}, ends, ends, ends};
  const auto drawn = [&](const std::string& overrides) {
    std::set<int32_t> tokens;
    for (int number = 0; number < 200; ++number)
      tokens.insert(search_table(overrides, table, number).tokens.at(0));
    return tokens;
  };
  EXPECT_THAT(drawn("sampling_top_p=0.59"), ElementsAre(3));
  EXPECT_THAT(drawn("sampling_top_p=0.61"), ElementsAre(3, 4));
  EXPECT_THAT(drawn("sampling_top_p=0.91"), ElementsAre(2, 3, 4));
  EXPECT_THAT(drawn("sampling_top_p=0.61,sampling_temp=0.5"), ElementsAre(3));
}

TEST(Beam, SamplesByTemperatureAmongTheTopK) {
  const std::vector<float> ends{0, 1, 0, 0, 0};
  const std::vector<std::vector<float>> table{{0, 0, 0.6, 0.3, 0.1}, {}, ends, ends, ends};
  std::array<double, 5> shares{};
  for (int number = 0; number < 2000; ++number) {
    shares[search_table("sampling_method=random,sampling_temp=0.5,sampling_keep_top_k=2", table,
                        number)
               .tokens.at(0)] += 1 / 2000.0;
  }
  EXPECT_NEAR(shares[2], 0.36 / (0.36 + 0.09), 0.03);
  EXPECT_EQ(shares[4], 0);
}

}  // namespace
}  // namespace ringtrain
