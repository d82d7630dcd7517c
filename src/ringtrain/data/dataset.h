#pragma once

#include <memory>
#include <string>

#include "ringtrain/core/files.h"
#include "ringtrain/core/hparams.h"
#include "ringtrain/data/split.h"

namespace ringtrain {

/// How a data set of documents is cut into examples.
struct Windows {
  /// From `sequence_length` and `attend_across_documents`, if the set has them.
  static Windows from(const HParams& hparams);

  int64_t length = 1024;  ///< In targets. A longer conversation is left out.
  /// Otherwise each document in a window is a sequence of its own.
  bool attend_across_documents = true;
};

/// A problem's examples, as `datagen` stored them.
struct Dataset {
  Features features;
  std::string fingerprint;  ///< A hash of the content, the same wherever it was generated
  std::string vocabulary;   ///< For load_tokenizer(); empty if the problem has none
  std::unique_ptr<Split> train;
  std::unique_ptr<Split> dev;
  std::string sources;  ///< JSON that describes its raw files; empty if it has no such record
};

Path dataset_path(const Path& data_dir, const std::string& problem);

/// Refuses a missing data set with the command that makes it.
Dataset open_dataset(const Path& data_dir, const std::string& problem, const Windows& windows = {});

}  // namespace ringtrain
