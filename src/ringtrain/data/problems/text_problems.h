#pragma once

#include "ringtrain/data/problems/problems.h"
#include "ringtrain/data/problems/text_layout.h"

namespace ringtrain {

/// Made from the lines of two files, with one vocabulary for both.
Problem translation_problem();
/// Made from the lines of one file.
Problem language_model_problem();
/// Generated digits and their reverse. Digit d is token d + 2.
Problem reverse_problem();

// The standard problems share the building blocks below.

/// The tokenizer that --tokenizer names, or else one that is learned from the text.
class TokenizerChoice {
 public:
  explicit TokenizerChoice(const DatagenSettings& settings,
                           int64_t default_size = Vocabulary::default_size);

  /// Call this for each line of the training text, and then finish().
  void add(std::string_view line);
  const Tokenizer& finish(Log& log);

 private:
  int64_t size_;
  int64_t default_size_;
  TextSample sample_;
  std::unique_ptr<Tokenizer> tokenizer_;
  int64_t lost_bytes_ = 0;
};

void report_learned(const Tokenizer& tokenizer, int64_t wanted_size, Log& log);
void warn_of_lost_bytes(int64_t count, Log& log);
/// A folder or a pattern easily takes in the dev files too.
void warn_if_trained_on(const Path& dev, const char* flag, const Path& train, Log& log,
                        Subfolders subfolders = Subfolders::refuse);

void write_translations(std::span<const ParallelFiles> train, std::span<const ParallelFiles> dev,
                        TokenizerChoice choice, DatasetWriter& writer, Log& log);
/// Cuts a long line into pieces of nearly equal length.
void add_in_pieces(DatasetWriter& writer, SplitName split, const std::vector<int32_t>& tokens);

}  // namespace ringtrain
