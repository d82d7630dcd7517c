#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "ringtrain/core/files.h"
#include "ringtrain/nn/examples.h"

namespace ringtrain {

enum class InputFormat : uint8_t { text, jsonl, tsv, quoted_tsv, csv };
inline constexpr std::array input_format_names{"text", "jsonl", "tsv", "quoted_tsv", "csv"};

/// Where a side's text is within a line.
struct TextSelection {
  std::string field;   ///< Of JSONL
  std::string column;  ///< Of a table: a number from 1, or a name in the header row
};

/// Which arrays of a user's file to read, and how.
struct ArraySelection {
  std::string images_name;
  std::string labels_name;
  std::vector<int64_t> image_shape;
};

/// The flags of `datagen`. Empty, false or zero means "not given".
struct DatagenSettings {
  Path data_dir;
  Path tmp_dir;  ///< The folder of raw files, and of downloads
  bool download = false;
  std::string mirror;
  int64_t vocab_size = 0;
  Path train_source;
  Path train_target;
  Path dev_source;
  Path dev_target;
  Path train_text;
  Path dev_text;
  Path train_images;
  Path dev_images;
  std::string encoding;  ///< The encoding of text files that are not Unicode
  std::optional<TargetKind> target_kind;
  std::optional<InputFormat> input_format;
  TextSelection text;
  TextSelection source;
  TextSelection target;
  Path train_labels;
  Path dev_labels;
  ArraySelection arrays;
  std::string tokenizer;  ///< See find_tokenizer()
  /// Files that were dropped because their flag was given again, with the flag's name.
  std::vector<std::pair<std::string, Path>> replaced_files;

  /// The settings above that name an input file, with the names of their flags.
  std::vector<std::pair<std::string, Path>> raw_files() const;
  /// Each flag that was given, besides --data_dir, with its value.
  std::vector<std::pair<std::string, std::string>> given() const;
};

}  // namespace ringtrain
