#pragma once

#include <memory>
#include <string>

#include "ringtrain/core/files.h"
#include "ringtrain/data/split.h"

namespace ringtrain {

/// A problem's examples, as `datagen` stored them.
struct Dataset {
  Features features;
  std::string fingerprint;  ///< A hash of the content, the same wherever it was generated
  std::string vocabulary;   ///< The SentencePiece model; empty if the problem has none
  std::unique_ptr<Split> train;
  std::unique_ptr<Split> dev;
  std::string sources;  ///< JSON that describes its raw files; empty if it has no such record
};

Path dataset_path(const Path& data_dir, const std::string& problem);

/// Refuses a missing data set with the command that makes it.
Dataset open_dataset(const Path& data_dir, const std::string& problem);

}  // namespace ringtrain
