#pragma once

#include <functional>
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
  Path tmp_dir;  ///< Where raw files are, or are downloaded to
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

  /// Those of the above that name a file, by flag.
  std::vector<std::pair<std::string, Path>> raw_files() const;
};

struct Problem {
  std::string summary;  ///< One line, for `ringtrain list`
  /// The settings that it reads besides data_dir, by name. Users who give another are warned.
  std::vector<std::string> flags;
  /// Starts the writer and adds the examples of both splits.
  std::function<void(const DatagenSettings&, DatasetWriter&, Log&)> generate;
  int64_t max_length = 0;  ///< Unless zero, it takes the place of a hyperparameter set's
};

Registry<Problem>& problems();

/// The `ringtrain datagen` command line for this data set, with FILE for what only the user knows.
std::string command_that_generates(const std::string& problem, const Path& data_dir);

/// Refuses, without reading anything, files that are needed but not given or not there.
void check_raw_files(const std::string& problem, const DatagenSettings& settings);

/// Writes dataset_path(settings.data_dir, problem), whole or not at all, and reports what it holds.
void generate_dataset(const std::string& problem, const DatagenSettings& settings, Log& log);

}  // namespace ringtrain
