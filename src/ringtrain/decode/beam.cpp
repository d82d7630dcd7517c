#include "ringtrain/decode/beam.h"

#include <algorithm>
#include <cmath>

#include "ringtrain/core/error.h"

namespace ringtrain {

Beam::Beam(const SearchSettings& settings, std::vector<int32_t> prompt, int64_t max_tokens,
           int32_t row, uint64_t number, size_t given)
    : settings_(settings),
      prompt_(std::move(prompt)),
      max_tokens_(max_tokens),
      random_(derive_key(settings.seed, "sampling"), number),
      alive_{{.tokens = {prompt_.begin(), prompt_.begin() + given}, .row = row}},
      open_slots_(settings.beam_size) {}

void Beam::advance(std::span<const NextToken> predictions, int32_t first_row) {
  for (const NextToken& prediction : predictions) {
    require(std::isfinite(prediction.normalizer),
            "the model's logits are not finite. Try an earlier checkpoint.");
  }
  const int64_t length = std::ssize(alive_[0].tokens) + 1;
  std::vector<Hypothesis> longer;
  for (const auto& [log_probability, parent, token] : choose(predictions)) {
    Hypothesis next{alive_[parent].tokens, log_probability, first_row + parent};
    const SpecialTokens& special = settings_.special;
    const bool is_new = length > std::ssize(prompt_);
    bool ends = is_new && (token == special.end || std::ranges::count(special.stops, token) > 0);
    if (!ends) next.tokens.push_back(token);
    if (!ends && is_new && settings_.ends_with_token)
      ends = settings_.ends_with_token(next.tokens, prompt_.size());
    next.is_cut = !ends && length == max_tokens_;
    if (ends || next.is_cut) {
      finish(std::move(next), length);
    } else {
      longer.push_back(std::move(next));
    }
  }
  // Stop if even the most likely hypothesis cannot win. At best, it reaches the length limit with
  // no further loss of probability.
  if (!settings_.return_beams && !finished_.empty() && !longer.empty() &&
      score(longer[0], max_tokens_) <= best().score) {
    longer.clear();
  }
  alive_ = std::move(longer);
}

auto Beam::choose(std::span<const NextToken> predictions) -> std::vector<Candidate> {
  if (const size_t at = alive_[0].tokens.size(); at < prompt_.size()) return {{0, 0, prompt_[at]}};
  return settings_.samples ? std::vector{sample(predictions)} : top_k(predictions, open_slots_);
}

// Sorted with the best first. Ties go to the earlier parent, and then to the lower token.
auto Beam::top_k(std::span<const NextToken> predictions, size_t count) const
    -> std::vector<Candidate> {
  const auto better = [](const Candidate& one, const Candidate& other) {
    return std::tie(other.log_probability, one.parent, one.token) <
           std::tie(one.log_probability, other.parent, other.token);
  };
  std::vector<Candidate> heap;  // The worst candidate is on top.
  double worst = -HUGE_VAL;
  for (int32_t parent = 0; parent < std::ssize(predictions); ++parent) {
    const auto& [logits, normalizer] = predictions[parent];
    const double base = alive_[parent].log_probability - normalizer;
    for (int32_t token = settings_.special.first_in_text; token < std::ssize(logits); ++token) {
      if (base + logits[token] <= worst) continue;
      if (heap.size() == count) {
        std::ranges::pop_heap(heap, better);
        heap.pop_back();
      }
      heap.push_back({base + logits[token], parent, token});
      std::ranges::push_heap(heap, better);
      if (heap.size() == count) worst = heap[0].log_probability;
    }
  }
  std::ranges::sort_heap(heap, better);
  return heap;
}

auto Beam::sample(std::span<const NextToken> predictions) -> Candidate {
  std::vector<Candidate> all = top_k(
      predictions, settings_.keep_top_k > 0 ? settings_.keep_top_k : predictions[0].logits.size());
  if (settings_.top_p < 1) {
    // Nucleus sampling keeps the fewest best tokens that together have this share of the
    // probability.
    std::vector<double> sums;
    sums.reserve(all.size());
    double sum = 0;
    for (const Candidate& one : all) {
      sums.push_back(
          sum += std::exp((one.log_probability - all[0].log_probability) / settings_.temperature));
    }
    all.resize(std::ranges::lower_bound(sums, settings_.top_p * sum) - sums.begin() + 1);
  }
  // The Gumbel-max trick. The noise depends on the token and not on its rank, so the sample stays
  // the same if a rounding error swaps two candidates.
  const uint64_t key = random_.below(UINT64_MAX);
  return std::ranges::max(all, {}, [&](const Candidate& one) {
    return one.log_probability / settings_.temperature -
           std::log(-std::log(RandomStream(key, one.token).uniform()));
  });
}

double Beam::score(const Hypothesis& hypothesis, int64_t length) const {
  return hypothesis.log_probability /
         std::pow((5.0 + static_cast<double>(length)) / 6, settings_.alpha);
}

void Beam::finish(Hypothesis hypothesis, int64_t length) {
  --open_slots_;
  hypothesis.score = score(hypothesis, length);
  const auto place =
      std::ranges::upper_bound(finished_, hypothesis.score, std::greater(), &Hypothesis::score);
  finished_.insert(place, std::move(hypothesis));
}

}  // namespace ringtrain
