#include "ringtrain/data/problems/documents/document_files.h"

#include <algorithm>
#include <utility>

#include "ringtrain/data/problems/documents/jsonl_row.h"
#include "ringtrain/data/problems/text_reader.h"
#include "ringtrain/io/json.h"

namespace ringtrain {
namespace {

using Kind = DocumentFile::Kind;

std::string first_row_in(const Path& path, const DatagenSettings& settings) {
  try {
    LineReader lines(path, settings.encoding);
    return first_row_of(lines);
  } catch (const InputError& error) {
    refuse(error.what(),
           "\nIf the file is not text, leave it out with a pattern such as 'src/**/*.py'.");
  }
}

Kind kind_of(const Path& path, const DatagenSettings& settings) {
  if (has_extension(path, "parquet") || has_extension(path, "arrow")) {
    refuse(path.string(),
           " is Parquet or Arrow, which ringtrain does not read. Convert it to JSONL, ",
           "as with to_json() in Hugging Face's datasets.");
  }
  if (settings.input_format)
    return settings.input_format == InputFormat::jsonl ? Kind::jsonl : Kind::text;
  if (path.extension() == ".bin" || path.extension() == ".idx") return Kind::tokens;
  if (has_extension(path, "bin"))
    refuse(path.string(), " is a compressed token file. Decompress it.");
  const std::string first = first_row_in(path, settings);
  const Json row = parse_json_or_null(first);
  if (has_extension(path, "json") ? !row.is_object()
                                  : has_extension(path, "jsonl") && first.starts_with('[')) {
    refuse(path.string(),
           " does not have one JSON object on each line. `jq -c '.[]'` turns a JSON ",
           "array into JSONL. To train on the file as it is, give --input_format=text.");
  }
  const bool is_jsonl = !settings.text.field.empty() || has_extension(path, "jsonl") ||
                        has_extension(path, "ndjson") || has_extension(path, "json") ||
                        has_known_field(row);
  return is_jsonl ? Kind::jsonl : Kind::text;
}

}  // namespace

std::vector<DocumentFile> find_documents(const std::string& flag, const Path& files,
                                         const DatagenSettings& settings, Log& log) {
  if (settings.input_format >= InputFormat::tsv) {
    refuse("this problem does not read tables. Convert the table to JSONL with a field \"text\".");
  }
  if (settings.input_format == InputFormat::text && !settings.text.field.empty()) {
    refuse("--text_field does not fit this --input_format. Leave one of them out.");
  }
  const std::vector<Path> paths = rereadable_files(flag, files, Subfolders::enter);
  std::vector<DocumentFile> found;
  bool has_warned = false;
  for (Path path : paths) {
    const Kind kind = kind_of(path, settings);
    if (kind == Kind::tokens && settings.tokenizer.empty()) {
      refuse(path.string(), " is a file of tokens. Give the --tokenizer that it was made with.");
    }
    // Either file of a Megatron pair stands for both.
    if (kind == Kind::tokens && path.extension() == ".idx" &&
        std::ranges::count(paths, path.replace_extension(".bin")) > 0) {
      continue;
    }
    const bool is_table = has_extension(path, "csv") || has_extension(path, "tsv");
    if (is_table && !settings.input_format && !std::exchange(has_warned, true)) {
      log.warn(path.string(),
               " is read as one document. For a document per row, convert it to JSONL.");
    }
    found.push_back({std::move(path), kind});
  }
  if (found.size() > 1) log.info("--", flag, " names ", counted(std::ssize(found), "file"));
  return found;
}

}  // namespace ringtrain
