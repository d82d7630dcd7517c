#pragma once

#include <functional>
#include <span>

#include "ringtrain/core/hparams.h"
#include "ringtrain/core/log.h"
#include "ringtrain/tokenizer/tokenizer.h"

namespace ringtrain {

/// `--decode_hparams`
struct SearchSettings {
  /// tensor2tensor's defaults, except that a language model is decoded greedily.
  static HParams defaults(bool has_inputs);
  static SearchSettings from(std::string_view overrides, bool has_inputs, Log& log);

  int64_t beam_size = 1;
  double alpha = 0.6;
  int64_t extra_length = 100;  ///< Maximum output length, less the length of the input
  int64_t batch_size = 32;
  bool samples = false;
  double temperature = 1;
  int64_t keep_top_k = 0;  ///< Zero for all
  uint64_t seed = 0;
  int64_t max_input_size = 0;  ///< An input is cut to this many tokens with its end token, unless 0
  bool return_beams = false;
  bool write_beam_scores = false;
  double top_p = 1;

  // These two are not hyperparameters.
  SpecialTokens special{};
  /// If given, it sees each hypothesis, prompt included, whenever that grows, and may end it.
  std::function<bool(std::span<const int32_t> tokens, size_t prompt_size)> ends_with_token{};
};

}  // namespace ringtrain
