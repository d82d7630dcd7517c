#include "ringtrain/data/problems/text_reader.h"

#include <algorithm>
#include <utility>

#include "ringtrain/io/delimited.h"
#include "ringtrain/io/json.h"

namespace ringtrain {
namespace {

/// As CSV writes a cell that has a quotation mark in it.
bool looks_quoted(std::string_view cell) {
  cell = trim(cell);
  return cell.size() > 2 && cell.starts_with('"') && cell.ends_with('"') &&
         cell.find("\"\"") != std::string::npos;
}

bool leaves_quote_open(std::string_view cell) {
  return cell.starts_with('"') && std::ranges::count(cell, '"') % 2 == 1;
}

}  // namespace

std::string LineTally::text(const char* noun, std::string_view which) const {
  return concat(counted(count_, noun), which, count_ == 1 ? " (" : " (first at ", "line ", first_,
                ')');
}

const Json* find_field(const Json& row, const std::string& field) {
  if (const auto whole = row.find(field); whole != row.end()) return &*whole;
  const size_t dot = field.find('.');
  const auto parent = dot == std::string::npos ? row.end() : row.find(field.substr(0, dot));
  return parent == row.end() ? nullptr : find_field(*parent, field.substr(dot + 1));
}

bool has_field(const Json& row, const std::string& field) {
  const Json* value = find_field(row, field);
  return value != nullptr && (value->is_string() || value->is_null());
}

std::string first_row_of(LineReader& lines) {
  while (const auto line = lines.next_raw()) {
    if (!trim(*line).empty()) return *line;
  }
  return "";
}

std::vector<std::string> cells_of(const std::string& row, InputFormat format, LineReader& lines) {
  if (format == InputFormat::tsv) return split(row, '\t');
  return read_quoted_cells(row, format == InputFormat::csv ? ',' : '\t', lines);
}

void refuse_as_quoted(const TextFile& file, int64_t line_number) {
  refuse(file.path.string(), ", line ", line_number, ": a cell seems to be quoted, as pandas and ",
         "spreadsheets do. Give --input_format=quoted_tsv if that is so, or --input_format=tsv to ",
         "keep all quotation marks as text.");
}

TextReader::TextReader(TextFile file, bool splits_fields)
    : file_(std::move(file)), splits_fields_(splits_fields), lines_(file_.path, file_.encoding) {
  if (file_.has_header) cells_of(first_row_of(lines_), file_.format, lines_);
}

std::optional<std::string> TextReader::next() {
  std::optional<std::string> line = next_line();
  if (!line || line->empty()) return line;
  if (field_ ? field_->was_indented() : lines_.was_indented()) indented_.add(line_number());
  if (!is_nfc(*line)) decomposed_.add(line_number());
  return line;
}

std::optional<std::string> TextReader::next_line() {
  if (file_.format == InputFormat::text) return lines_.next();
  if (field_) {
    if (auto line = field_->next()) return line;
  }
  const std::optional<std::string> row = lines_.next_raw();
  if (!row) return std::nullopt;
  if (lines_.line_continues()) lines_.refuse_long_line();
  if (trim(*row).empty()) return "";

  std::string text = file_.format == InputFormat::jsonl ? field_of(*row) : column_of(*row);
  if (!splits_fields_) std::ranges::replace(text, '\n', ' ');
  field_ = LineReader::of_text(std::move(text));
  return field_->next().value_or("");
}

std::string TextReader::field_of(const std::string& row) const {
  const std::string place = concat(name(), ", line ", line_number());
  try {
    const Json json = parse_json(row, place);
    if (!has_field(json, file_.field))
      refuse(place, ": there is no text in the field '", file_.field, "'.");
    const Json& value = *find_field(json, file_.field);
    return value.is_null() ? "" : value.get<std::string>();
  } catch (const InputError& error) {
    refuse(error.what(), " Fix or remove the line.",
           file_.is_guessed ? " If the file is not JSONL, give --input_format=text." : "");
  }
}

std::string TextReader::column_of(const std::string& row) {
  std::vector<std::string> cells = cells_of(row, file_.format, lines_);
  while (cells.size() > file_.columns && trim(cells.back()).empty()) cells.pop_back();
  const bool is_ragged = cells.size() != file_.columns;
  if (file_.format == InputFormat::tsv && file_.is_guessed) {
    // A quoted cell with a line end in it leaves a ragged row before or after that line end.
    const bool was_open =
        std::exchange(quote_is_open_, std::ranges::any_of(cells, leaves_quote_open));
    if (std::ranges::any_of(cells, looks_quoted) || (is_ragged && (was_open || quote_is_open_)))
      refuse_as_quoted(file_, line_number());
  }
  if (!is_ragged) return std::move(cells[file_.column]);
  // A stray or missing delimiter would move the wrong text into this column.
  ragged_.add(line_number());
  return "";
}

void TextReader::report(Log& log) const {
  const std::string part = file_.format == InputFormat::text ? name()
                           : file_.format == InputFormat::jsonl
                               ? concat(name(), ", field ", file_.field)
                               : concat(name(), ", column ", file_.column + 1);
  if (const int64_t count = lines_.lines_with_stray_returns(); count > 0) {
    log.warn(part, ": read a carriage return as a space within ", counted(count, "line"),
             " (first at line ", lines_.first_stray_return(),
             "). If they should end lines, use `tr '\\r' '\\n'`.");
  }
  if (indented_) {
    log.warn(part, ": dropped the indentation of ", indented_.text("line"),
             ". This problem keeps only single spaces between words, so it does not suit source "
             "code.");
  }
  if (decomposed_) {
    log.info(part, ": kept ", decomposed_.text("line", " not in Unicode form NFC"),
             " as written. `uconv -x nfc` gives each accented letter one spelling.");
  }
  if (ragged_) {
    log.warn(part, ": left out ",
             ragged_.text("row", concat(" without the first row's ", file_.columns, " columns")),
             '.');
  }
}

}  // namespace ringtrain
