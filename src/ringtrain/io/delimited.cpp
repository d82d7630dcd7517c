#include "ringtrain/io/delimited.h"

#include "ringtrain/core/error.h"

namespace ringtrain {

std::vector<std::string> read_quoted_cells(std::string row, char delimiter, LineReader& lines) {
  const int64_t first_line = lines.line_number();
  std::vector<std::string> cells(1);
  bool in_quotes = false;
  for (size_t at = 0, cell_start = 0; at < row.size() || in_quotes;) {
    if (at == row.size()) {
      const auto more = row.size() < LineReader::max_line_bytes ? lines.next_raw() : std::nullopt;
      if (!more) {
        refuse(lines.name(), ", line ", first_line,
               ": a quotation mark opens a cell that never ends. Fix or remove the line.");
      }
      (row += '\n') += *more;
    }
    const char byte = row[at++];
    if (byte == delimiter && !in_quotes) {
      cells.emplace_back();
      cell_start = at;
    } else if (byte != '"' || (!in_quotes && at - 1 != cell_start)) {
      cells.back() += byte;
    } else if (in_quotes && row[at] == '"') {
      cells.back() += row[at++];
    } else {
      in_quotes = !in_quotes;
    }
  }
  return cells;
}

}  // namespace ringtrain
