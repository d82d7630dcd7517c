#pragma once

#include "ringtrain/core/log.h"
#include "ringtrain/io/line_reader.h"

namespace ringtrain {

/// For commands that read only plain text. Call it after each `line` that the reader gives. It
/// warns if the first one looks like JSONL or like a table.
void warn_unless_plain_text(const LineReader& reader, std::string_view line, Log& log);

}  // namespace ringtrain
