#include "ringtrain/data/problems/corpus.h"

#include "ringtrain/core/error.h"
#include "ringtrain/io/line_reader.h"

namespace ringtrain {
namespace {

/// Lines that were dropped for one reason.
class Dropped {
 public:
  void add(int64_t line_number) {
    if (count_++ == 0) first_ = line_number;
  }

  void report(Log& log, const std::string& files, const char* noun, const std::string& why) const {
    if (count_ == 0) return;
    log.info(files, ": dropped ", counted(count_, noun), why, count_ == 1 ? " (" : " (first at ",
             "line ", first_, ")");
  }

 private:
  int64_t count_ = 0;
  int64_t first_ = 0;
};

void report_stray_returns(const LineReader& reader, Log& log) {
  if (reader.lines_with_stray_returns() == 0) return;
  log.warn(reader.name(), ": read a carriage return as a space within ",
           counted(reader.lines_with_stray_returns(), "line"), " (first at line ",
           reader.first_stray_return(), "). If they should end lines, use `tr '\\r' '\\n'`.");
}

void show_progress(const LineReader& reader, Log& log) {
  if (reader.line_number() % 16384 == 0) {
    log.status(concat(reader.name(), ": line ", grouped(reader.line_number())));
  }
}

/// One file of a parallel corpus.
struct Side {
  Side(const Path& path, const EncodingFlag& encoding) : reader(path, encoding) {}

  void advance() {
    line = reader.next();
    too_long = reader.line_continues();
    while (reader.line_continues()) reader.next();
    if (!has_text()) return;
    ++lines_with_text;
    last_line_with_text = reader.line_number();
  }
  bool has_text() const { return line && !line->empty(); }

  LineReader reader;
  std::optional<std::string> line;
  bool too_long = false;
  int64_t lines_with_text = 0;
  int64_t last_line_with_text = 0;
};

// Blank lines at a file's end do not count. Others do: dropping them could shift every later pair.
void refuse_unequal_lengths(const Side& source, const Side& target) {
  if (source.last_line_with_text <= target.reader.line_number() &&
      target.last_line_with_text <= source.reader.line_number()) {
    return;
  }
  std::string hint;
  if (source.lines_with_text == target.lines_with_text) {
    hint = concat(" Both have ", source.lines_with_text,
                  " that are not blank; if the blank ones are only spacing, remove them.");
  }
  refuse(target.reader.name(), " has ", target.reader.line_number(), " lines but ",
         source.reader.name(), " has ", source.reader.line_number(),
         "; a parallel corpus needs one line per pair.", hint);
}

}  // namespace

int64_t for_each_line(const Path& path, const EncodingFlag& encoding, Pass pass, Log& log,
                      const std::function<void(const std::string&)>& visit) {
  LineReader reader(path, encoding);
  Dropped blank;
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
  if (visited == 0) refuse(reader.name(), " has no text.");
  report_stray_returns(reader, log);
  blank.report(log, reader.name(), "blank line", "");
  return visited;
}

int64_t for_each_pair(
    const Path& sources, const Path& targets, const EncodingFlag& encoding, Pass pass, Log& log,
    const std::function<void(const std::string& source, const std::string& target)>& visit) {
  Side source(sources, encoding);
  Side target(targets, encoding);
  Dropped blank;
  Dropped one_sided;
  Dropped too_long;
  int64_t visited = 0;
  for (int64_t number = 1;; ++number) {
    source.advance();
    target.advance();
    if (!source.line && !target.line) break;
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
  report_stray_returns(source.reader, log);
  report_stray_returns(target.reader, log);
  refuse_unequal_lengths(source, target);

  const std::string files = concat(source.reader.name(), " and ", target.reader.name());
  blank.report(log, files, "blank line", "");
  one_sided.report(log, files, "pair", " with an empty side");
  too_long.report(log, files, "pair", " with a side above " + byte_size(LineReader::part_bytes));
  if (visited == 0) refuse(files, " have no usable pair of lines.");
  return visited;
}

}  // namespace ringtrain
