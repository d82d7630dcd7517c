#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "ringtrain/core/log.h"
#include "ringtrain/data/problems/datagen_settings.h"
#include "ringtrain/io/file_list.h"
#include "ringtrain/io/text_stream.h"

namespace ringtrain {

/// A file of a corpus, and where its text is in each line.
struct TextFile {
  Path path;
  EncodingFlag encoding;
  InputFormat format = InputFormat::text;
  std::string field;   ///< For JSONL. Dots lead into nested objects.
  size_t column = 0;   ///< For a table, from 0
  size_t columns = 0;  ///< How many the first row has
  bool has_header = false;
  bool is_guessed = false;  ///< Whether --input_format was left out
  bool is_blank = false;
};

struct ParallelFiles {
  TextFile sources;
  TextFile targets;
};

/// Refuses a pipe. A text is read once to check it and learn the vocabulary, and again to encode
/// it.
std::vector<Path> rereadable_files(const std::string& flag, const Path& files,
                                   Subfolders subfolders = Subfolders::refuse);
/// Also before another extension, as in "train.jsonl.gz".
bool has_extension(const Path& path, std::string_view extension);
/// The names of a JSONL row's fields that have text, for a message.
std::string text_fields_of(const nlohmann::ordered_json& row);

/// The files that --train_text or --dev_text names. Their format comes from the flags, or else from
/// each file's first line.
std::vector<TextFile> find_text(const std::string& flag, const Path& files,
                                const DatagenSettings& settings, Log& log);
/// The same for the two sides of `split`, which is "train" or "dev".
std::vector<ParallelFiles> find_pairs(const std::string& split, const Path& sources,
                                      const Path& targets, const DatagenSettings& settings,
                                      Log& log);

}  // namespace ringtrain
