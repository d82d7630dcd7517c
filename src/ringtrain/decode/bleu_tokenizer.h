#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ringtrain {

/// sacreBLEU's ways of splitting a line into words.
enum class BleuTokenizer : uint8_t { v13a, zh, intl, characters, none };
inline constexpr std::array<std::string_view, 5> bleu_tokenizer_names{"13a", "zh", "intl", "char",
                                                                      "none"};

/// Takes a line with single spaces, and none at its end.
std::vector<std::string> split_for_bleu(std::string line, BleuTokenizer tokenizer);

/// Counts letters by script, to tell whether spaces separate a text's words.
class ScriptCounts {
 public:
  void add(std::string_view line);
  /// `zh` for Chinese, `characters` for other scripts without spaces, and otherwise `v13a`.
  BleuTokenizer suitable_tokenizer() const;

 private:
  int64_t letters_ = 0;
  int64_t han_ = 0;
  int64_t others_without_spaces_ = 0;
};

}  // namespace ringtrain
