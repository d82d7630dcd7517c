#pragma once

#include <string>
#include <vector>

#include "ringtrain/io/line_reader.h"

namespace ringtrain {

/// Splits a row of CSV, or of TSV with CSV's quoting (RFC 4180). A quoted cell may hold line ends,
/// and then the row continues in `lines`.
std::vector<std::string> read_quoted_cells(std::string row, char delimiter, LineReader& lines);

}  // namespace ringtrain
