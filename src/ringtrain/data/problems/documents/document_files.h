#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ringtrain/core/log.h"
#include "ringtrain/data/problems/datagen_settings.h"

namespace ringtrain {

struct DocumentFile {
  enum class Kind : uint8_t { text, jsonl, tokens };
  Path path;
  Kind kind;
};

/// The files that --train_text or --dev_text names. Their kinds come from the flags, or else from
/// each file's name and first line.
std::vector<DocumentFile> find_documents(const std::string& flag, const Path& files,
                                         const DatagenSettings& settings, Log& log);

}  // namespace ringtrain
