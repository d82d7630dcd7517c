#pragma once

#include <functional>
#include <string>

#include "ringtrain/core/files.h"
#include "ringtrain/core/log.h"

/// Passes over a user's corpus. Each refuses a corpus without text, and tells the log what it left
/// out.
namespace ringtrain {

/// A second pass shows its progress, but does not repeat the report.
enum class Pass : uint8_t { first, second };

/// Visits every line that is not blank. A very long line comes as several. Returns the count.
int64_t for_each_line(const Path& path, Pass pass, Log& log,
                      const std::function<void(const std::string&)>& visit);

/// Visits the lines of the same number in two files, unless one is blank or very long.
int64_t for_each_pair(
    const Path& sources, const Path& targets, Pass pass, Log& log,
    const std::function<void(const std::string& source, const std::string& target)>& visit);

}  // namespace ringtrain
