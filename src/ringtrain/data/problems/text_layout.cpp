#include "ringtrain/data/problems/text_layout.h"

#include <algorithm>

#include "ringtrain/core/foreign_hparams.h"
#include "ringtrain/core/quoting.h"
#include "ringtrain/data/problems/text_reader.h"
#include "ringtrain/io/encoding.h"
#include "ringtrain/io/file_list.h"
#include "ringtrain/io/json.h"

namespace ringtrain {
namespace {

/// What the user said of one side, which is "text", "source" or "target".
struct Side {
  std::string name;
  const TextSelection& selection;
  /// Whether the other side is in the same file.
  bool shares_file = false;
  /// Whether this side is to point out a first row that may be a header.
  bool checks_header = true;
};

void list_text_fields(const Json& object, const std::string& prefix,
                      std::vector<std::string>& fields) {
  constexpr size_t max_listed = 20;
  for (const auto& [name, value] : object.items()) {
    if (value.is_string() && fields.size() < max_listed) fields.push_back(prefix + name);
    if (value.is_object()) list_text_fields(value, concat(prefix, name, '.'), fields);
  }
}

/// A file without the field stays plain text, unless the user has said that it is JSONL.
void choose_field(TextFile& file, const Json& row, const Side& side, bool is_certain, Log& log) {
  const std::string& given = side.selection.field;
  std::vector<std::string> candidates{given.empty() ? side.name : given};
  if (given.empty() && !side.shares_file) candidates.emplace_back("text");
  for (const std::string& field : candidates) {
    if (!has_field(row, field)) continue;
    file.format = InputFormat::jsonl;
    file.field = field;
    return;
  }
  const std::string advice =
      concat(file.path.string(), " is JSONL without a field '", candidates[0], "'. Give --",
             side.name, "_field; the fields with text are: ", text_fields_of(row), '.');
  if (is_certain || side.shares_file) refuse(advice);
  log.warn(advice, "\nIts lines are used as they are. If you want that, give --input_format=text.");
}

std::string excerpt_of(std::span<const std::string> cells) {
  constexpr size_t max_bytes = 200;
  const std::string row = join(cells, " | ");
  return row.size() <= max_bytes ? row : row.substr(0, character_start(row, max_bytes)) + "...";
}

/// A language's code, or a usual name of a column.
bool looks_like_a_heading(const std::string& cell) {
  const bool is_code = cell.size() == 2 &&
                       std::ranges::all_of(cell, [](char one) { return one >= 'a' && one <= 'z'; });
  return is_code || matches_any(lower_case(cell),
                                "source target src tgt trg text input output sentence english");
}

void choose_column(TextFile& file, std::vector<std::string> cells, const Side& side, Log& log) {
  for (std::string& cell : cells) cell = single_line(cell);
  file.columns = cells.size();
  const auto refuse_with_row = [&](const std::string& cause) {
    refuse(file.path.string(), cause, " Give --", side.name, "_column as a number from 1, or as a ",
           "name in the header row. The first row is: ", excerpt_of(cells));
  };
  const auto is_quoted = [](const std::string& cell) {
    return cell.size() > 1 && cell.starts_with('"') && cell.ends_with('"');
  };
  if (file.format == InputFormat::tsv && file.is_guessed && std::ranges::all_of(cells, is_quoted))
    refuse_as_quoted(file, 1);

  std::string wanted = side.selection.column;
  if (wanted.empty() && file.columns > (side.shares_file ? 2 : 1))
    refuse_with_row(concat(" has ", file.columns, " columns."));
  if (wanted.empty()) wanted = side.name == "target" && side.shares_file ? "2" : "1";
  const auto number = parse_integer(wanted);
  file.has_header = !number;
  file.column = number ? static_cast<size_t>(*number - 1)
                       : static_cast<size_t>(std::ranges::find(cells, wanted) - cells.begin());
  if (file.column >= file.columns) refuse_with_row(concat(" has no column ", wanted, '.'));
  if (number && side.checks_header && looks_like_a_heading(cells[file.column])) {
    log.warn("the first row of ", file.path.string(),
             " is used as text. If it is a header, give --", side.name,
             "_column=", cells[file.column], '.');
  }
}

void warn_if_named_like_a_table(const Path& path, const Side& side, Log& log) {
  const std::string advice =
      has_extension(path, "tsv") || has_extension(path, "csv")
          ? concat("To read one column, give --", side.name, "_column.")
      : has_extension(path, "json") || has_extension(path, "jsonl")
          ? "Its first line is not one JSON object. `jq -c '.[]'` turns a JSON array into JSONL."
          : "";
  if (!advice.empty()) log.warn(path.string(), " is read as plain text. ", advice);
}

void check_selection(const Side& side, std::optional<InputFormat> format) {
  const auto& [field, column] = side.selection;
  if (!field.empty() && !column.empty())
    refuse("--", side.name, "_field is for JSONL and --", side.name,
           "_column for tables; give one.");
  if (!format || (field.empty() && column.empty())) return;
  if (field.empty() ? format >= InputFormat::tsv : format == InputFormat::jsonl) return;
  refuse("--", side.name, field.empty() ? "_column" : "_field",
         " does not fit this --input_format. Leave one of them out.");
}

TextFile lay_out(const Path& path, const Side& side, const DatagenSettings& settings, Log& log) {
  using enum InputFormat;
  const std::optional<InputFormat> format = settings.input_format;
  check_selection(side, format);
  TextFile file{.path = path, .encoding = settings.encoding, .is_guessed = !format};
  LineReader lines(path, file.encoding);
  const std::string row = format == text ? "" : first_row_of(lines);
  file.is_blank = row.empty();
  if (file.is_blank) return file;

  const bool has_tab = row.find('\t') != std::string::npos;
  const bool is_named_csv = has_extension(path, "csv") && !has_tab;
  if (format == jsonl || !side.selection.field.empty()) {
    if (!trim(row).starts_with('{') && (has_tab || is_named_csv)) {
      refuse(path.string(), " is a table and not JSONL. Choose its text with --", side.name,
             "_column.");
    }
    choose_field(file, parse_json(row, "the first line of " + path.string()), side, true, log);
  } else if (const Json json = parse_json_or_null(row);
             json.is_object() && !format && side.selection.column.empty()) {
    choose_field(file, json, side, false, log);
  } else if (format || !side.selection.column.empty() ||
             (side.shares_file && (has_tab || is_named_csv))) {
    file.format = format.value_or(is_named_csv ? csv : tsv);
    choose_column(file, cells_of(row, file.format, lines), side, log);
  } else if (!side.shares_file) {
    warn_if_named_like_a_table(path, side, log);
  } else if (side.name == "source") {
    warn_if_named_like_a_table(path, side, log);
    log.warn(path.string(), " is both the source and the target, and its first line has no tab. ",
             "The model will learn to copy. For a table with commas, give --input_format=csv.");
  }
  return file;
}

/// If the user chose only one of two columns, the other side is in the other one.
void lay_out_together(ParallelFiles& pair, const DatagenSettings& settings) {
  auto& [sources, targets] = pair;
  sources.has_header = targets.has_header = sources.has_header || targets.has_header;
  if (sources.columns != 2 || sources.column != targets.column) return;
  if (settings.source.column.empty()) {
    sources.column = 1 - targets.column;
  } else if (settings.target.column.empty()) {
    targets.column = 1 - sources.column;
  }
}

/// A damaged first line must not make one shard of JSONL pass for prose.
void refuse_mixed_formats(const TextFile& file, std::optional<TextFile>& first) {
  if (file.is_blank) return;
  if (!first) first = file;
  if ((file.format == InputFormat::text) == (first->format == InputFormat::text)) return;
  const auto describe = [](const TextFile& one) {
    return concat(one.path.string(), " looks like ",
                  input_format_names.at(static_cast<size_t>(one.format)));
  };
  refuse(describe(*first), ", but ", describe(file),
         ". Check their first lines, or give --input_format.");
}

void report(const TextFile& file, const Side& side, Log& log) {
  if (file.format == InputFormat::text) return;
  log.info(file.path.string(), ": the ", side.name, " is ",
           file.format == InputFormat::jsonl
               ? concat("the JSONL field '", file.field, '\'')
               : concat(file.format == InputFormat::csv ? "comma" : "tab", "-separated column ",
                        file.column + 1, " of ", file.columns,
                        file.has_header ? ", below a header" : ", with no header row"));
}

}  // namespace

std::vector<Path> rereadable_files(const std::string& flag, const Path& files,
                                   Subfolders subfolders) {
  if (files.empty()) refuse("this problem needs --", flag, "=FILE.");
  std::vector<Path> paths = list_files(flag, files, subfolders);
  for (const Path& path : paths) {
    std::error_code unreadable;  // Opening it will give the reason.
    if (!is_other(path, unreadable)) continue;
    refuse("--", flag, " is read twice, so ", path.string(),
           " must be a file and not a pipe. The file may be compressed.");
  }
  return paths;
}

bool has_extension(const Path& path, std::string_view extension) {
  return (lower_case(path.filename().string()) + '.').find(concat('.', extension, '.')) !=
         std::string::npos;
}

std::string text_fields_of(const Json& row) {
  std::vector<std::string> fields;
  list_text_fields(row, "", fields);
  return fields.empty() ? "none" : printable(join(fields, ", "));
}

std::vector<TextFile> find_text(const std::string& flag, const Path& files,
                                const DatagenSettings& settings, Log& log) {
  const Side side{"text", settings.text};
  std::vector<TextFile> found;
  std::optional<TextFile> first;
  for (const Path& path : rereadable_files(flag, files))
    refuse_mixed_formats(found.emplace_back(lay_out(path, side, settings, log)), first);
  if (found.size() > 1) log.info("--", flag, " names ", counted(std::ssize(found), "file"));
  if (first) report(*first, side, log);
  return found;
}

std::vector<ParallelFiles> find_pairs(const std::string& split, const Path& sources,
                                      const Path& targets, const DatagenSettings& settings,
                                      Log& log) {
  const std::vector<Path> source_paths = rereadable_files(split + "_source", sources);
  const std::vector<Path> target_paths = rereadable_files(split + "_target", targets);
  if (source_paths.size() != target_paths.size()) {
    refuse("--", split, "_source names ", counted(std::ssize(source_paths), "file"), " but --",
           split, "_target names ", target_paths.size(), ". Give one target file for each.");
  }
  const bool is_named = !settings.target.column.empty() && !parse_integer(settings.target.column);
  std::vector<ParallelFiles> found;
  std::optional<TextFile> first_source;
  std::optional<TextFile> first_target;
  for (size_t at = 0; at < source_paths.size(); ++at) {
    std::error_code unreadable;
    const bool is_shared = equivalent(source_paths[at], target_paths[at], unreadable);
    const Side source{"source", settings.source, is_shared, !is_shared || !is_named};
    const Side target{"target", settings.target, is_shared, !is_shared};
    ParallelFiles& pair =
        found.emplace_back(ParallelFiles{lay_out(source_paths[at], source, settings, log),
                                         lay_out(target_paths[at], target, settings, log)});
    refuse_mixed_formats(pair.sources, first_source);
    refuse_mixed_formats(pair.targets, first_target);
    if (is_shared) {
      lay_out_together(pair, settings);
    } else if (source_paths.size() > 1) {
      log.info("pairing ", source_paths[at].string(), " with ", target_paths[at].string());
    }
    if (at > 0) continue;
    report(pair.sources, source, log);
    report(pair.targets, target, log);
  }
  return found;
}

}  // namespace ringtrain
