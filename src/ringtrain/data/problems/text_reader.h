#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

#include "ringtrain/data/problems/text_layout.h"
#include "ringtrain/io/line_reader.h"

namespace ringtrain {

/// Lines that have something in common.
class LineTally {
 public:
  void add(int64_t line_number) {
    if (count_++ == 0) first_ = line_number;
  }
  explicit operator bool() const { return count_ > 0; }
  /// "2 pairs with an empty side (first at line 7)"
  std::string text(const char* noun, std::string_view which = "") const;

 private:
  int64_t count_ = 0;
  int64_t first_ = 0;
};

/// Dots in the field's name lead into nested objects. Null if there is no such field.
const nlohmann::ordered_json* find_field(const nlohmann::ordered_json& row,
                                         const std::string& field);
/// Whether a row of JSONL has text, or null, in this field.
bool has_field(const nlohmann::ordered_json& row, const std::string& field);

/// The first line that is not blank, or an empty text.
std::string first_row_of(LineReader& lines);
/// The cells of a table's row, which may continue in `lines`.
std::vector<std::string> cells_of(const std::string& row, InputFormat format, LineReader& lines);
/// For TSV that may have quoting, which only the user can tell.
[[noreturn]] void refuse_as_quoted(const TextFile& file, int64_t line_number);

/// Gives the text of each line of a TextFile, under LineReader's rule for whitespace. A row without
/// usable text gives an empty line, so that two files stay aligned.
class TextReader {
 public:
  /// With `splits_fields`, each line within a JSON string is a line of its own.
  TextReader(TextFile file, bool splits_fields);

  // These are as in LineReader.
  std::optional<std::string> next();
  bool line_continues() const {
    return field_ ? field_->line_continues() : lines_.line_continues();
  }
  int64_t line_number() const { return lines_.line_number(); }
  const std::string& name() const { return lines_.name(); }

  /// Tells the user what was changed in the text so far, and what may be a mistake.
  void report(Log& log) const;

 private:
  std::optional<std::string> next_line();
  std::string field_of(const std::string& row) const;
  std::string column_of(const std::string& row);

  TextFile file_;
  bool splits_fields_;
  LineReader lines_;
  std::optional<LineReader> field_;  ///< The current row's text
  LineTally indented_;
  LineTally decomposed_;
  LineTally ragged_;
  bool quote_is_open_ = false;  ///< At the end of the previous row
};

}  // namespace ringtrain
