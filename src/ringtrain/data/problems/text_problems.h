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

struct VocabularySize {
  int64_t given = 0;
  int64_t by_default = Vocabulary::default_size;
};

Vocabulary learn_vocabulary(const TextSample& sample, VocabularySize size, Log& log);
void write_translations(std::span<const ParallelFiles> train, std::span<const ParallelFiles> dev,
                        VocabularySize size, DatasetWriter& writer, Log& log);
/// Cuts a long line into pieces of nearly equal length.
void add_in_pieces(DatasetWriter& writer, SplitName split, const std::vector<int32_t>& tokens);

}  // namespace ringtrain
