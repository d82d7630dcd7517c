#pragma once

#include <vector>

#include "ringtrain/core/random.h"
#include "ringtrain/decode/search_settings.h"

namespace ringtrain {

struct Hypothesis {
  std::vector<int32_t> tokens;  ///< Without the end token
  double log_probability = 0;   ///< Includes the end token, if the hypothesis has reached it
  int32_t row = 0;              ///< Its parent's row in the decoder's latest logits
  double score = 0;             ///< Once it has ended: what outputs are ranked by
  bool is_cut = false;          ///< Whether it ended at the limit on its length
};

/// The logits for the next token of one hypothesis. log p = logit - normalizer.
struct NextToken {
  std::span<const float> logits;
  double normalizer;
};

/// The search for one output. A hypothesis that ends keeps its slot in the beam, so a beam of 1 is
/// greedy. Outputs are ranked by log p / ((5 + length) / 6)^alpha, as in tensor2tensor.
class Beam {
 public:
  /// Every hypothesis begins with `prompt`, of which it has the first `given` tokens from the
  /// start. `number` selects the random stream for sampling.
  Beam(const SearchSettings& settings, std::vector<int32_t> prompt, int64_t max_tokens, int32_t row,
       uint64_t number, size_t given = 0);

  /// The unfinished hypotheses, of which there are none once the search is over.
  const std::vector<Hypothesis>& alive() const { return alive_; }
  /// Takes the logits for each hypothesis in alive(), whose rows begin at `first_row`.
  void advance(std::span<const NextToken> predictions, int32_t first_row);
  /// Once the search is over: the outputs, best first. Without return_beams the search ends as soon
  /// as the best one is known.
  const std::vector<Hypothesis>& finished() const { return finished_; }
  const Hypothesis& best() const { return finished_.at(0); }

 private:
  struct Candidate {
    double log_probability;
    int32_t parent;
    int32_t token;
  };

  std::vector<Candidate> choose(std::span<const NextToken> predictions);
  std::vector<Candidate> top_k(std::span<const NextToken> predictions, size_t count) const;
  Candidate sample(std::span<const NextToken> predictions);
  double score(const Hypothesis& hypothesis, int64_t length) const;
  void finish(Hypothesis hypothesis, int64_t length);

  const SearchSettings& settings_;
  std::vector<int32_t> prompt_;
  int64_t max_tokens_;
  RandomStream random_;
  std::vector<Hypothesis> alive_;
  size_t open_slots_;
  std::vector<Hypothesis> finished_;
};

}  // namespace ringtrain
