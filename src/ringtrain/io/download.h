#pragma once

#include <optional>
#include <string>

#include "ringtrain/core/files.h"

namespace ringtrain {

/// Fetches a file with curl. If a checksum is given, the file appears only if its
/// content_checksum() matches.
void download(const std::string& url, const Path& destination,
              std::optional<uint64_t> expected_checksum);

}  // namespace ringtrain
