#include "ringtrain/io/plain_text.h"

#include "ringtrain/io/json.h"

namespace ringtrain {

void warn_unless_plain_text(const LineReader& reader, std::string_view line, Log& log) {
  if (reader.line_number() != 1) return;
  const bool is_json = parse_json_or_null(line).is_object();
  if (!is_json && !reader.had_tab_between_words()) return;
  log.warn(reader.name(), is_json ? " looks like JSONL" : " has a tab in its first line",
           ", but each whole line is read as one sentence. To take out one ",
           is_json ? "field, use `jq -r .FIELD`." : "column, use `cut -f NUMBER`.");
}

}  // namespace ringtrain
