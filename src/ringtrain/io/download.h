#pragma once

#include <optional>
#include <string>

#include "ringtrain/core/files.h"

namespace ringtrain {

/// Fetches a file with curl. It appears only if its content_checksum() is the expected one, if any.
void download(const std::string& url, const Path& destination,
              std::optional<uint64_t> expected_checksum);

}  // namespace ringtrain
