#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ringtrain/core/files.h"
#include "ringtrain/core/log.h"
#include "ringtrain/core/registry.h"
#include "ringtrain/data/dataset_writer.h"
#include "ringtrain/data/problems/datagen_settings.h"
#include "ringtrain/io/file_list.h"

namespace ringtrain {

/// The problem whose text is documents or conversations. Its files may lie in subfolders, and a
/// repeated flag adds more of them.
inline constexpr const char* documents_problem_name = "languagemodel_documents";

struct Problem {
  std::string summary;  ///< One line, for `ringtrain list`
  /// The names of the settings that it reads besides data_dir. Any other setting gets a warning.
  std::vector<std::string> flags;
  /// Starts the writer and adds the examples of both splits.
  std::function<void(const DatagenSettings&, DatasetWriter&, Log&)> generate;
  int64_t max_length = 0;  ///< If not zero, it overrides the hyperparameter set's max_length
  /// In place of `generate`, for a problem with a layout of its own. It writes the whole file, with
  /// the given Dataset::sources.
  std::function<void(const DatagenSettings&, const Path&, const std::string& sources, Log&)>
      write{};
};

Registry<Problem>& problems();

/// The `ringtrain datagen` command line for this data set, with FILE for what only the user knows.
std::string command_that_generates(const std::string& problem, const Path& data_dir);

Subfolders subfolders_for(const std::string& problem);

/// For the problem of documents, gives back the files that a repeated flag has replaced.
void keep_repeated_files(const std::string& problem, DatagenSettings& settings);

/// Refuses the settings if a required file is not given or does not exist. It reads only the
/// tokenizer, which it also downloads if the settings say so.
void check_raw_files(const std::string& problem, const DatagenSettings& settings);

/// Warns of flags that the problem does not read, and of files that a repeated flag has replaced.
void warn_of_unused_flags(const std::string& problem, const DatagenSettings& settings, Log& log);

/// Writes dataset_path(settings.data_dir, problem) atomically, and logs what it contains.
void generate_dataset(const std::string& problem, const DatagenSettings& settings, Log& log);

}  // namespace ringtrain
