#pragma once

#include <functional>
#include <string>

#include "ringtrain/data/problems/documents/document_files.h"
#include "ringtrain/data/problems/documents/jsonl_row.h"
#include "ringtrain/tokenizer/tokenizer.h"

namespace ringtrain {

/// A part of a plain text, or a line of JSONL. It can be encoded without the rest of its file.
struct RawText {
  const DocumentFile* file;
  std::string text;
  int64_t line_number = 0;  ///< Of JSONL
  bool is_first = true;
  bool is_last = true;

  /// For JSONL. An error of `use` gets the file's name and the line's number too.
  void with_row(const DatagenSettings& settings, const std::function<void(JsonlRow)>& use) const;
};

/// Reads text or JSONL in bounded memory. A text is cut where that changes none of the tokenizer's
/// tokens, or anywhere if there is no tokenizer yet.
void read_raw_text(const DocumentFile& file, const DatagenSettings& settings,
                   const Tokenizer* tokenizer, const std::function<void(RawText)>& visit);

}  // namespace ringtrain
