#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ringtrain/core/files.h"
#include "ringtrain/core/log.h"
#include "ringtrain/core/registry.h"
#include "ringtrain/data/dataset_writer.h"

namespace ringtrain {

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

  /// The settings above that name an input file, with the names of their flags.
  std::vector<std::pair<std::string, Path>> raw_files() const;
};

struct Problem {
  std::string summary;  ///< One line, for `ringtrain list`
  /// The names of the settings that it reads besides data_dir. Any other setting gets a warning.
  std::vector<std::string> flags;
  /// Starts the writer and adds the examples of both splits.
  std::function<void(const DatagenSettings&, DatasetWriter&, Log&)> generate;
  int64_t max_length = 0;  ///< If not zero, it overrides the hyperparameter set's max_length
};

Registry<Problem>& problems();

/// The `ringtrain datagen` command line for this data set, with FILE for what only the user knows.
std::string command_that_generates(const std::string& problem, const Path& data_dir);

/// Refuses the settings if a required file is not given or does not exist. Reads no file.
void check_raw_files(const std::string& problem, const DatagenSettings& settings);

/// Writes dataset_path(settings.data_dir, problem) atomically, and logs what it contains.
void generate_dataset(const std::string& problem, const DatagenSettings& settings, Log& log);

}  // namespace ringtrain
