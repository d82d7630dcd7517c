#include "ringtrain/data/problems/text_reader.h"

#include <algorithm>
#include <utility>

#include "ringtrain/io/json.h"

namespace ringtrain {
namespace {

const Json* find_field(const Json& row, const std::string& field) {
  if (const auto whole = row.find(field); whole != row.end()) return &*whole;
  const size_t dot = field.find('.');
  const auto parent = dot == std::string::npos ? row.end() : row.find(field.substr(0, dot));
  return parent == row.end() ? nullptr : find_field(*parent, field.substr(dot + 1));
}

bool looks_quoted(std::string_view cell) {
  return cell.starts_with('"') && cell.ends_with('"') && cell.find("\"\"") != std::string::npos;
}

}  // namespace

std::string LineTally::text(const char* noun, std::string_view which) const {
  return concat(counted(count_, noun), which, count_ == 1 ? " (" : " (first at ", "line ", first_,
                ')');
}

bool has_field(const Json& row, const std::string& field) {
  const Json* value = find_field(row, field);
  return value != nullptr && (value->is_string() || value->is_null());
}

TextReader::TextReader(TextFile file, bool splits_fields)
    : file_(std::move(file)),
      splits_fields_(splits_fields),
      awaits_header_(file_.has_header),
      lines_(file_.path, file_.encoding) {}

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
  std::optional<std::string> row;
  do {
    row = lines_.next_raw();
    if (!row) return std::nullopt;
    if (lines_.line_continues()) lines_.refuse_long_line();
  } while (awaits_header_ && (trim(*row).empty() || std::exchange(awaits_header_, false)));
  if (trim(*row).empty()) return "";

  std::string text = file_.format == InputFormat::jsonl ? field_of(*row) : column_of(*row);
  if (!splits_fields_) std::ranges::replace(text, '\n', ' ');
  field_ = LineReader::of_text(std::move(text));
  return field_->next().value_or("");
}

std::string TextReader::field_of(const std::string& row) const {
  const std::string place = concat(name(), ", line ", line_number());
  const Json json = parse_json(row, place);
  if (!has_field(json, file_.field)) {
    refuse(place, ": there is no text in the field '", file_.field, "'. Fix or remove the line.");
  }
  const Json& value = *find_field(json, file_.field);
  return value.is_null() ? "" : value.get<std::string>();
}

std::string TextReader::column_of(const std::string& row) {
  std::vector<std::string> cells = split(row, '\t');
  while (cells.size() > file_.columns && trim(cells.back()).empty()) cells.pop_back();
  // A tab within a sentence would move the wrong text into this column.
  if (cells.size() > file_.columns || cells.size() <= file_.column) {
    ragged_.add(line_number());
    return "";
  }
  if (looks_quoted(trim(cells[file_.column]))) quoted_.add(line_number());
  return std::move(cells[file_.column]);
}

void TextReader::report(Log& log) const {
  if (const int64_t count = lines_.lines_with_stray_returns(); count > 0) {
    log.warn(name(), ": read a carriage return as a space within ", counted(count, "line"),
             " (first at line ", lines_.first_stray_return(),
             "). If they should end lines, use `tr '\\r' '\\n'`.");
  }
  if (indented_) {
    log.warn(name(), ": dropped the indentation of ", indented_.text("line"),
             ". This problem keeps only single spaces between words, so it does not suit source "
             "code.");
  }
  if (decomposed_) {
    log.info(name(), ": kept ", decomposed_.text("line", " not in Unicode form NFC"),
             " as written. `uconv -x nfc` gives each accented letter one spelling.");
  }
  if (ragged_) {
    log.warn(name(), ": left out ",
             ragged_.text("row", concat(" without the first row's ", file_.columns, " columns")),
             '.');
  }
  if (quoted_) {
    log.warn(name(), ": kept the quotation marks of ", quoted_.text("cell", " quoted as in CSV"),
             ". Save the table without quoting, or as JSONL.");
  }
}

}  // namespace ringtrain
