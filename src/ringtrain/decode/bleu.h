#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ringtrain/core/files.h"
#include "ringtrain/core/log.h"
#include "ringtrain/decode/bleu_tokenizer.h"

namespace ringtrain {

/// The sufficient statistics of corpus BLEU. Ranks can sum theirs as an array of int64.
struct BleuCounts {
  static constexpr int orders = 4;
  static constexpr int64_t fields = 2 * orders + 2;

  /// Adds one sentence, given as word ids.
  void add(std::span<const int32_t> translation, std::span<const std::vector<int32_t>> references);

  /// Between 0 and 1. As in sacreBLEU's smoothing, the kth n-gram order that has no match is
  /// counted as 1 / 2^k of a match.
  std::array<double, orders> precisions() const;
  double brevity_penalty() const;
  double score() const;

  std::array<int64_t, orders> matches{};
  std::array<int64_t, orders> totals{};
  int64_t translation_length = 0;
  int64_t reference_length = 0;
};

struct BleuSettings {
  Path translation;
  std::vector<std::string> references;
  std::string encoding;
  BleuTokenizer tokenizer = BleuTokenizer::v13a;
  bool lowercase = false;
};

/// Reads files with one sentence per line, and refuses them if their lengths differ.
BleuCounts count_bleu(const BleuSettings& settings, Log& log);

}  // namespace ringtrain
