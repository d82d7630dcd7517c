#include "ringtrain/data/problems/documents/document_reader.h"

#include <algorithm>
#include <utility>

#include "ringtrain/core/error.h"
#include "ringtrain/io/line_reader.h"

namespace ringtrain {
namespace {

void read_rows(const DocumentFile& file, const DatagenSettings& settings,
               const std::function<void(RawText)>& visit) {
  LineReader lines(file.path, settings.encoding);
  while (std::optional<std::string> line = lines.next_raw()) {
    if (lines.line_continues()) lines.refuse_long_line();
    if (!trim(*line).empty()) visit({&file, std::move(*line), lines.line_number()});
  }
}

void read_parts(const DocumentFile& file, const DatagenSettings& settings,
                const Tokenizer* tokenizer, const std::function<void(RawText)>& visit) {
  // A text without spaces or punctuation is cut anyway, which may change the tokens at the cut.
  constexpr size_t max_uncut_bytes = 4 << 20;
  constexpr std::string_view byte_order_mark = "\uFEFF";
  TextStream stream(file.path, settings.encoding);
  std::string held = stream.read();
  if (held.starts_with(byte_order_mark)) held.erase(0, byte_order_mark.size());
  int64_t lines = std::ranges::count(held, '\n');
  bool is_first = true;
  for (std::string more; !(more = stream.read()).empty(); held += more) {
    lines += std::ranges::count(more, '\n');
    std::optional<Tokenizer::Cut> cut =
        tokenizer != nullptr ? tokenizer->last_cut(held) : std::nullopt;
    if (!cut && tokenizer != nullptr && held.size() < max_uncut_bytes) continue;
    const auto [end, next] = cut.value_or(Tokenizer::Cut{held.size(), held.size()});
    visit({&file, held.substr(0, end), 0, std::exchange(is_first, false), /*is_last=*/false});
    held.erase(0, next);
  }
  stream.check_end(lines + 1);
  visit({&file, std::move(held), 0, is_first});
}

}  // namespace

void RawText::with_row(const DatagenSettings& settings,
                       const std::function<void(JsonlRow)>& use) const {
  try {
    use(parse_jsonl_row(text, settings.text.field));
  } catch (const InputError& error) {
    refuse(file->path.string(), ", line ", line_number, ": ", error.what());
  }
}

void read_raw_text(const DocumentFile& file, const DatagenSettings& settings,
                   const Tokenizer* tokenizer, const std::function<void(RawText)>& visit) {
  if (file.kind == DocumentFile::Kind::jsonl) return read_rows(file, settings, visit);
  read_parts(file, settings, tokenizer, visit);
}

}  // namespace ringtrain
