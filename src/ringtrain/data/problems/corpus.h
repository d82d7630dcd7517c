#pragma once

#include <functional>
#include <string>

#include "ringtrain/data/problems/text_layout.h"

/// Passes over a user's corpus. Each logs the lines that it dropped.
namespace ringtrain {

/// A second pass shows its progress, but does not repeat the report.
enum class Pass : uint8_t { first, second };

/// Visits every line that is not blank. A very long line is visited in parts. Returns the count.
int64_t for_each_line(const TextFile& file, Pass pass, Log& log,
                      const std::function<void(const std::string&)>& visit);

/// Visits each pair of lines from two parallel files, unless either line is blank or very long.
int64_t for_each_pair(
    const ParallelFiles& files, Pass pass, Log& log,
    const std::function<void(const std::string& source, const std::string& target)>& visit);

}  // namespace ringtrain
