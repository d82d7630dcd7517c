#include "ringtrain/data/problems/text_layout.h"

#include <algorithm>

#include "ringtrain/data/problems/text_reader.h"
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
};

std::string first_row_of(const TextFile& file) {
  LineReader reader(file.path, file.encoding);
  while (const auto line = reader.next_raw()) {
    if (!trim(*line).empty()) return *line;
  }
  return "";
}

void list_text_fields(const Json& object, const std::string& prefix,
                      std::vector<std::string>& fields) {
  constexpr size_t max_listed = 20;
  for (const auto& [name, value] : object.items()) {
    if (value.is_string() && fields.size() < max_listed) fields.push_back(prefix + name);
    if (value.is_object()) list_text_fields(value, concat(prefix, name, '.'), fields);
  }
}

/// Returns false if the file is better read as it is, because its lines may be the very text.
bool choose_field(TextFile& file, const Json& row, const Side& side, bool is_certain, Log& log) {
  const std::string& given = side.selection.field;
  std::vector<std::string> candidates{given.empty() ? side.name : given};
  if (given.empty() && !side.shares_file) candidates.emplace_back("text");
  for (const std::string& field : candidates) {
    if (!has_field(row, field)) continue;
    file.field = field;
    return true;
  }
  std::vector<std::string> fields;
  list_text_fields(row, "", fields);
  const std::string advice = concat(
      file.path.string(), " is JSONL without a field '", candidates[0], "'. Give --", side.name,
      "_field; the fields with text are: ", fields.empty() ? "none" : join(fields, ", "), '.');
  if (is_certain || side.shares_file) refuse(advice);
  log.warn(advice, "\nIts lines are used as they are. If you want that, give --input_format=text.");
  return false;
}

void choose_column(TextFile& file, const std::string& row, const Side& side) {
  std::vector<std::string> cells = split(row, '\t');
  for (std::string& cell : cells) cell = single_line(cell);
  file.columns = cells.size();
  std::string wanted = side.selection.column;
  if (wanted.empty()) wanted = side.name == "target" && side.shares_file ? "2" : "1";
  const auto number = parse_integer(wanted);
  file.has_header = !number;
  file.column = number ? static_cast<size_t>(*number - 1)
                       : static_cast<size_t>(std::ranges::find(cells, wanted) - cells.begin());
  if (file.column < file.columns) return;
  refuse(file.path.string(), " has no column ", wanted, ". Its first row has ",
         counted(std::ssize(cells), "tab-separated column"), ". Give --", side.name,
         "_column as a number from 1, or as a name in that row.");
}

void warn_if_named_like_a_table(const Path& path, const Side& side, Log& log) {
  const std::string name = lower_case(path.filename().string()) + '.';
  const auto has = [&](const char* extension) { return name.find(extension) != std::string::npos; };
  const std::string advice =
      has(".tsv.")   ? concat("To read one column, give --", side.name, "_column.")
      : has(".csv.") ? "ringtrain does not read CSV; convert it to JSONL."
      : has(".json.") || has(".jsonl.")
          ? "Its first line is not one JSON object. `jq -c '.[]'` turns a JSON array into JSONL."
          : "";
  if (!advice.empty()) log.warn(path.string(), " is read as plain text. ", advice);
}

TextFile lay_out(const Path& path, const Side& side, const DatagenSettings& settings, Log& log) {
  TextFile file{path, settings.encoding};
  const auto& [field, column] = side.selection;
  if (!field.empty() && !column.empty())
    refuse("--", side.name, "_field is for JSONL and --", side.name, "_column for TSV; give one.");
  std::optional<InputFormat> format = settings.input_format;
  if (!field.empty() || !column.empty()) {
    const InputFormat implied = field.empty() ? InputFormat::tsv : InputFormat::jsonl;
    if (format.value_or(implied) != implied) {
      refuse("--", side.name, field.empty() ? "_column" : "_field",
             " does not fit this --input_format. Leave one of them out.");
    }
    format = implied;
  }
  if (format == InputFormat::text) return file;

  const std::string row = first_row_of(file);
  const Json json = format == InputFormat::jsonl
                        ? parse_json(row, "the first line of " + path.string())
                        : parse_json_or_null(format ? "" : row);
  if (json.is_object() || format == InputFormat::jsonl) {
    if (choose_field(file, json, side, format.has_value(), log)) file.format = InputFormat::jsonl;
  } else if (format || (side.shares_file && row.find('\t') != std::string::npos)) {
    file.format = InputFormat::tsv;
    choose_column(file, row, side);
  } else if (side.shares_file) {
    if (side.name == "source") {
      log.warn(path.string(), " is both the source and the target, and its first line has no tab. ",
               "The model will learn to copy. For a table, save it as TSV or JSONL.");
    }
  } else {
    warn_if_named_like_a_table(path, side, log);
  }
  return file;
}

void report(const TextFile& file, const Side& side, Log& log) {
  if (file.format == InputFormat::text) return;
  log.info(file.path.string(), ": the ", side.name, " is ",
           file.format == InputFormat::jsonl
               ? concat("the JSONL field '", file.field, '\'')
               : concat("tab-separated column ", file.column + 1, " of ", file.columns,
                        file.has_header ? ", below a header" : ", with no header row"));
}

/// A text is read once to check it and learn the vocabulary, and again to encode it.
std::vector<Path> rereadable_files(const std::string& flag, const Path& files) {
  if (files.empty()) refuse("this problem needs --", flag, "=FILE.");
  std::vector<Path> paths = list_files(flag, files);
  for (const Path& path : paths) {
    std::error_code unreadable;  // Opening it will give the reason.
    if (!is_other(path, unreadable)) continue;
    refuse("--", flag, " is read twice, so ", path.string(),
           " must be a file and not a pipe. The file may be compressed.");
  }
  return paths;
}

}  // namespace

std::vector<TextFile> find_text(const std::string& flag, const Path& files,
                                const DatagenSettings& settings, Log& log) {
  const Side side{"text", settings.text};
  std::vector<TextFile> found;
  for (const Path& path : rereadable_files(flag, files))
    found.push_back(lay_out(path, side, settings, log));
  if (found.size() > 1) log.info("--", flag, " names ", counted(std::ssize(found), "file"));
  report(found[0], side, log);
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
  std::vector<ParallelFiles> found;
  for (size_t at = 0; at < source_paths.size(); ++at) {
    std::error_code unreadable;
    const bool is_shared = equivalent(source_paths[at], target_paths[at], unreadable);
    const Side source{"source", settings.source, is_shared};
    const Side target{"target", settings.target, is_shared};
    ParallelFiles& pair =
        found.emplace_back(ParallelFiles{lay_out(source_paths[at], source, settings, log),
                                         lay_out(target_paths[at], target, settings, log)});
    if (is_shared) {
      pair.sources.has_header |= pair.targets.has_header;
      pair.targets.has_header = pair.sources.has_header;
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
