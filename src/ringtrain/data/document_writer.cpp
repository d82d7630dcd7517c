#include "ringtrain/data/document_writer.h"

#include <algorithm>
#include <ranges>

#include "ringtrain/data/dataset_format.h"

namespace ringtrain {
namespace {

constexpr int64_t holdout_period = 20;
constexpr int64_t max_held_out_tokens = 1'000'000;
constexpr int64_t max_held_out_conversations = 2'000;

Hdf5File create_beside(const AtomicFile& destination) {
  make_folder(std::filesystem::absolute(destination.temporary()).parent_path());
  return Hdf5File::create(destination.temporary());
}

size_t token_bytes_for(const Tokenizer& tokenizer) { return tokenizer.size() <= 1 << 16 ? 2 : 4; }

}  // namespace

DocumentWriter::SplitArrays::SplitArrays(const std::string& split, size_t token_bytes)
    : name(split),
      stream{split + "/tokens", token_bytes},
      tokens{split + "/conversations/tokens", token_bytes},
      is_answer{split + "/conversations/is_answer", 1},
      sizes{split + "/conversations/sizes", 4} {}

DocumentWriter::DocumentWriter(const Path& destination, const Tokenizer& tokenizer, bool holds_out)
    : destination_(destination),
      file_(create_beside(destination_)),
      splits_{{{"train", token_bytes_for(tokenizer)}, {"dev", token_bytes_for(tokenizer)}}},
      holds_out_(holds_out) {
  const TextFeatures features{.vocabulary_size = tokenizer.size(), .has_documents = true};
  const SpecialTokens special = tokenizer.special_tokens();
  file_.set_text("format", dataset_format);
  file_.set_integer("version", dataset_version_for(features, special));
  write_features(file_, features);
  write_special_tokens(file_, special);
  fingerprint_.add(concat("documents ", special.end, '\n'));
  for (int32_t token = 0; token < tokenizer.size(); ++token) {
    fingerprint_.add(tokenizer.piece(token) + '\n');
  }
}

void DocumentWriter::append(Array& array, const auto& values) {
  for (const int32_t value : values) {
    array.waiting.push_back(value);
    ++array.size;
    if (std::ssize(array.waiting) == document_chunk_tokens) flush(array);
  }
}

void DocumentWriter::flush(Array& array) {
  const std::vector<int32_t>& values = array.waiting;
  if (values.empty()) return;
  const size_t bytes = values.size() * sizeof(int32_t);
  array.checksum.add(values.data(), bytes);
  array.chunk_checksums.push_back(static_cast<int64_t>(checksum(values.data(), bytes)));
  if (array.element_bytes == 1) {
    file_.append(array.name, as_array(std::vector<uint8_t>(values.begin(), values.end())));
  } else if (array.element_bytes == 2) {
    // The file has bf16 as its bits, in uint16, and that is the type that we want.
    const std::vector<uint16_t> narrow(values.begin(), values.end());
    file_.append(array.name, Tensor::borrow(narrow.data(), DType::bf16, {std::ssize(narrow)}));
  } else {
    file_.append(array.name, as_array(values));
  }
  array.waiting.clear();
}

void DocumentWriter::add(SplitName split, std::span<const int32_t> tokens) {
  if (!holds_out_) return append(arrays_of(split).stream, tokens);
  tail_.insert(tail_.end(), tokens.begin(), tokens.end());
  release_tail(max_held_out_tokens);
}

void DocumentWriter::release_tail(size_t kept) {
  const auto end = tail_.end() - static_cast<ptrdiff_t>(std::min(kept, tail_.size()));
  append(arrays_of(SplitName::train).stream, std::ranges::subrange(tail_.begin(), end));
  tail_.erase(tail_.begin(), end);
}

void DocumentWriter::add(SplitName split, const Conversation& conversation) {
  // Beginning with the second, so that even two conversations fill both splits.
  const int64_t index = conversations_++;
  if (holds_out_ && index % holdout_period == 1 &&
      index / holdout_period < max_held_out_conversations) {
    split = SplitName::dev;
  }
  SplitArrays& arrays = arrays_of(split);
  const auto answers = std::ranges::count(std::span(conversation.is_answer).subspan(1), 1);
  append(arrays.tokens, conversation.tokens);
  append(arrays.is_answer, conversation.is_answer);
  append(arrays.sizes, std::array{static_cast<int32_t>(conversation.tokens.size()),
                                  static_cast<int32_t>(answers)});
}

void DocumentWriter::commit(const std::string& vocabulary, const std::string& sources) {
  const int64_t streamed = arrays_of(SplitName::train).stream.size + std::ssize(tail_);
  release_tail(std::clamp<int64_t>(streamed / holdout_period, 2, max_held_out_tokens));
  append(arrays_of(SplitName::dev).stream, tail_);
  for (SplitArrays& split : splits_) {
    if (split.stream.size < 2 && split.sizes.size == 0) {
      refuse(holds_out_ ? "--train_text has too little text to hold some out for evaluation. Give "
                          "more, or give --dev_text."
                        : concat("--", split.name, "_text has no text to predict."));
    }
    for (Array* array : split.all()) {
      flush(*array);
      fingerprint_.add(array->name).add(array->checksum.text());
      if (array->size == 0 || !array->name.ends_with("/tokens")) continue;
      file_.write(array->name + "_checksums", as_array(array->chunk_checksums));
    }
  }
  file_.write_bytes("vocabulary", vocabulary);
  if (!sources.empty()) file_.write_bytes("sources", sources);
  file_.set_text("fingerprint", fingerprint_.text());
  file_.close();
  destination_.commit();
}

std::string DocumentWriter::summary(SplitName split) const {
  const SplitArrays& arrays = splits_.at(static_cast<size_t>(split));
  std::vector<std::string> parts;
  if (arrays.stream.size > 0) parts.push_back(counted(arrays.stream.size, "token"));
  if (arrays.sizes.size > 0) {
    parts.push_back(concat(counted(arrays.sizes.size / 2, "conversation"), " of ",
                           counted(arrays.tokens.size, "token")));
  }
  return join(parts, " and ");
}

}  // namespace ringtrain
