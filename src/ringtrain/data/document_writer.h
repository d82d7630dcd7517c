#pragma once

#include <array>
#include <deque>
#include <span>
#include <string>
#include <vector>

#include "ringtrain/data/dataset_writer.h"
#include "ringtrain/io/checksum.h"
#include "ringtrain/tokenizer/chat_template.h"

namespace ringtrain {

/// Stores documents and conversations in bounded memory. Nothing appears under the file's name
/// before commit(). docs/data.md shows the layout.
class DocumentWriter {
 public:
  /// With `holds_out`, the dev split is the end of the training stream and some of the training
  /// conversations.
  DocumentWriter(const Path& destination, const Tokenizer& tokenizer, bool holds_out);

  /// Extends the split's stream. The caller adds the tokens that begin and end a document.
  void add(SplitName split, std::span<const int32_t> tokens);
  /// It must have an answer after its first token.
  void add(SplitName split, const Conversation& conversation);

  /// Refuses a split that has nothing to predict.
  void commit(const std::string& vocabulary, const std::string& sources);
  /// After commit(): "1,200 tokens, and 3 conversations"
  std::string summary(SplitName split) const;

 private:
  /// An array of integers that is written a chunk at a time.
  struct Array {
    std::string name;
    size_t element_bytes;
    std::vector<int32_t> waiting{};
    int64_t size = 0;
    Checksum checksum{};
    std::vector<int64_t> chunk_checksums{};
  };
  struct SplitArrays {
    SplitArrays(const std::string& split, size_t token_bytes);
    std::array<Array*, 4> all() { return {&stream, &tokens, &is_answer, &sizes}; }
    std::string name;
    Array stream, tokens, is_answer, sizes;
  };

  SplitArrays& arrays_of(SplitName split) { return splits_.at(static_cast<size_t>(split)); }
  void append(Array& array, const auto& values);
  void flush(Array& array);
  void release_tail(size_t kept);

  AtomicFile destination_;
  Hdf5File file_;
  std::array<SplitArrays, 2> splits_;
  Checksum fingerprint_;
  bool holds_out_;
  std::deque<int32_t> tail_;  ///< The end of the training stream, which may yet be held out
  int64_t conversations_ = 0;
};

}  // namespace ringtrain
