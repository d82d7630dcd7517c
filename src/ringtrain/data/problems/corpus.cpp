#include "ringtrain/data/problems/corpus.h"

#include <algorithm>

#include "ringtrain/core/error.h"
#include "ringtrain/data/problems/text_reader.h"

namespace ringtrain {
namespace {

void show_progress(const TextReader& reader, Log& log) {
  if (reader.line_number() % 16384 == 0) {
    log.status(concat(reader.name(), ": line ", grouped(reader.line_number())));
  }
}

/// One file of a parallel corpus.
struct Side {
  explicit Side(const TextFile& file) : reader(file, /*splits_fields=*/false) {}

  void advance() {
    line = reader.next();
    too_long = reader.line_continues();
    while (reader.line_continues()) reader.next();
    if (line) ++lines;
    if (!has_text()) return;
    ++lines_with_text;
    last_line_with_text = lines;
  }
  bool has_text() const { return line && !line->empty(); }

  TextReader reader;
  std::optional<std::string> line;
  bool too_long = false;
  int64_t lines = 0;  ///< Without a header row
  int64_t lines_with_text = 0;
  int64_t last_line_with_text = 0;
};

// Blank lines at a file's end do not count. Others do: dropping them could shift every later pair.
void refuse_unequal_lengths(const Side& source, const Side& target) {
  if (source.last_line_with_text <= target.lines && target.last_line_with_text <= source.lines) {
    return;
  }
  std::string hint;
  if (source.lines_with_text == target.lines_with_text) {
    hint = concat(" Both have ", source.lines_with_text,
                  " that are not blank; if the blank ones are only spacing, remove them.");
  }
  refuse(target.reader.name(), " has ", target.lines, " lines but ", source.reader.name(), " has ",
         source.lines, "; a parallel corpus needs one line per pair.", hint);
}

}  // namespace

int64_t for_each_line(const TextFile& file, Pass pass, Log& log,
                      const std::function<void(const std::string&)>& visit) {
  TextReader reader(file, /*splits_fields=*/true);
  LineTally blank;
  int64_t visited = 0;
  while (const std::optional<std::string> line = reader.next()) {
    if (line->empty()) {
      blank.add(reader.line_number());
    } else {
      visit(*line);
      ++visited;
    }
    show_progress(reader, log);
  }
  log.status("");
  if (pass == Pass::second) return visited;
  reader.report(log);
  if (blank) log.info(reader.name(), ": dropped ", blank.text("blank line"));
  return visited;
}

int64_t for_each_pair(
    const ParallelFiles& files, Pass pass, Log& log,
    const std::function<void(const std::string& source, const std::string& target)>& visit) {
  Side source(files.sources);
  Side target(files.targets);
  LineTally blank;
  LineTally one_sided;
  LineTally too_long;
  int64_t visited = 0;
  for (;;) {
    source.advance();
    target.advance();
    if (!source.line && !target.line) break;
    const int64_t number = std::max(source.reader.line_number(), target.reader.line_number());
    if (!source.has_text() && !target.has_text()) {
      blank.add(number);
    } else if (!source.has_text() || !target.has_text()) {
      one_sided.add(number);
    } else if (source.too_long || target.too_long) {
      too_long.add(number);
    } else {
      visit(*source.line, *target.line);
      ++visited;
    }
    show_progress(source.reader, log);
  }
  log.status("");
  if (pass == Pass::second) return visited;
  source.reader.report(log);
  target.reader.report(log);
  refuse_unequal_lengths(source, target);

  std::string names = source.reader.name();
  if (names != target.reader.name()) names += " and " + target.reader.name();
  const auto report = [&](const LineTally& lines, const char* noun, const std::string& which) {
    if (lines) log.info(names, ": dropped ", lines.text(noun, which));
  };
  report(blank, "blank line", "");
  report(one_sided, "pair", " with an empty side");
  report(too_long, "pair", " with a side above " + byte_size(LineReader::part_bytes));
  if (visited == 0) refuse("there is no usable pair of lines in ", names, '.');
  return visited;
}

}  // namespace ringtrain
