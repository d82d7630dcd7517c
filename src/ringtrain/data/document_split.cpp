#include "ringtrain/data/document_split.h"

#include <algorithm>

#include "ringtrain/core/integers.h"
#include "ringtrain/data/dataset_format.h"
#include "ringtrain/io/checksum.h"

namespace ringtrain {
namespace {

class DocumentSplit final : public Split {
 public:
  DocumentSplit(std::shared_ptr<const Hdf5File> file, const std::string& name,
                const Windows& windows)
      : file_(std::move(file)),
        prefix_(name + '/'),
        windows_(windows),
        vocabulary_size_(file_->integer("vocabulary_size")),
        end_(read_special_tokens(*file_).end) {
    if (file_->contains(prefix_ + "tokens")) {
      targets_ = std::max<int64_t>(file_->type_of(prefix_ + "tokens").shape.rows() - 1, 0);
      if (name == "train" && targets_ > windows.length) targets_ -= targets_ % windows.length;
    }
    window_count_ = divide_up(targets_, windows.length);
    if (file_->contains(prefix_ + "conversations")) index_conversations();
  }

  int64_t size() const override { return window_count_ + std::ssize(conversations_); }
  int64_t count_longer_than(int64_t max_length) override {
    return max_length == 0 || max_length >= windows_.length ? 0
                                                            : Split::count_longer_than(max_length);
  }
  int64_t left_out() const override { return left_out_; }
  // Any example is a small read, so blocks only serve to bound the memory of a batch plan.
  int64_t block_size() const override { return std::max<int64_t>(size() >> 18, 1); }

  std::vector<ExampleSize> sizes(int64_t first, int64_t count) override {
    std::vector<ExampleSize> sizes;
    for (int64_t id = first; id < first + count; ++id) sizes.push_back(place_of(id).size);
    return sizes;
  }

  Examples read(std::span<const int64_t> ids) override {
    TextExamples examples;
    advising([&] {
      for (const int64_t id : ids) {
        id < window_count_ ? add_window(place_of(id), examples)
                           : add_conversation(place_of(id), examples);
      }
    });
    return examples;
  }

 private:
  struct Place {
    int64_t first_token;
    ExampleSize size;
  };

  Place place_of(int64_t id) const {
    require(id >= 0 && id < size(), "no example ", id, " among ", size());
    if (id >= window_count_) return conversations_[id - window_count_];
    const int64_t first = id * windows_.length;
    return {first, {.targets = static_cast<int32_t>(std::min(windows_.length, targets_ - first))}};
  }

  void index_conversations() {
    const auto pairs = file_->read_vector<int32_t>(prefix_ + "conversations/sizes");
    int64_t first = 0;
    for (size_t at = 0; at + 1 < pairs.size(); at += 2) {
      const int32_t tokens = pairs[at];
      const int32_t answers = pairs[at + 1];
      if (answers < 1 || answers >= tokens) {
        refuse_as_damaged(*file_, prefix_ + "conversations/sizes gives an impossible length");
      }
      if (tokens - 1 > windows_.length) {
        ++left_out_;
      } else {
        conversations_.push_back({first, {0, tokens - 1, tokens - 1 - answers}});
      }
      first += tokens;
    }
  }

  /// HDF5's own checksum passes a chunk of zeros, which is what a lost write leaves behind.
  std::vector<int32_t> read_chunk(const std::string& name, int64_t chunk) const {
    const int64_t first = chunk * document_chunk_tokens;
    const int64_t left = file_->type_of(name).shape.rows() - first;
    std::vector<int32_t> tokens(std::clamp<int64_t>(left, 0, document_chunk_tokens));
    std::vector<int64_t> stored(1);
    file_->read_rows(name + "_checksums", chunk, as_array(stored));
    file_->read_converted(name, first, as_array(tokens));
    if (static_cast<int64_t>(checksum(tokens.data(), tokens.size() * sizeof(int32_t))) !=
        stored[0]) {
      refuse_as_damaged(*file_,
                        concat("chunk ", chunk, " of ", name, " does not match its checksum"));
    }
    return tokens;
  }

  /// One more than the example has targets.
  std::vector<int32_t> read_tokens(const std::string& name, const Place& place) const {
    const int64_t end = place.first_token + place.size.targets + 1;
    std::vector<int32_t> tokens;
    for (int64_t next = place.first_token; next < end;
         next = place.first_token + std::ssize(tokens)) {
      const std::vector<int32_t> chunk = read_chunk(prefix_ + name, next / document_chunk_tokens);
      const int64_t first = next % document_chunk_tokens;
      const int64_t count = std::min(std::ssize(chunk) - first, end - next);
      if (count <= 0) refuse_as_damaged(*file_, prefix_ + name + " is too short");
      tokens.insert(tokens.end(), chunk.begin() + first, chunk.begin() + first + count);
    }
    if (const auto [min, max] = std::ranges::minmax(tokens); min < 0 || max >= vocabulary_size_) {
      refuse_as_damaged(*file_, prefix_ + name + " has a token outside the vocabulary");
    }
    return tokens;
  }

  /// `id` only keys dropout, so any number that no other sequence has will do.
  static void add_sequence(std::span<const int32_t> tokens, int64_t id, TextExamples& examples) {
    std::vector<int32_t>& targets = examples.targets.tokens;
    targets.insert(targets.end(), tokens.begin() + 1, tokens.end());
    require(targets.size() <= INT32_MAX, "a batch has more than 2^31 tokens");
    examples.targets.offsets.push_back(static_cast<int32_t>(targets.size()));
    examples.previous_tokens.insert(examples.previous_tokens.end(), tokens.begin(),
                                    tokens.end() - 1);
    examples.ids.push_back(id);
  }

  void add_window(const Place& place, TextExamples& examples) const {
    const std::vector<int32_t> tokens = read_tokens("tokens", place);
    size_t first = 0;
    for (size_t last = 1; last < tokens.size(); ++last) {
      const bool is_border = !windows_.attend_across_documents && tokens[last - 1] == end_;
      if (!is_border && last + 1 < tokens.size()) continue;
      add_sequence(std::span(tokens).subspan(first, last - first + 1),
                   place.first_token + static_cast<int64_t>(first), examples);
      first = last;
    }
  }

  void add_conversation(const Place& place, TextExamples& examples) const {
    add_sequence(read_tokens("conversations/tokens", place), targets_ + place.first_token,
                 examples);
    std::vector<uint8_t> is_answer(place.size.targets);
    file_->read_rows(prefix_ + "conversations/is_answer", place.first_token + 1,
                     as_array(is_answer));
    if (std::ranges::count(is_answer, 0) != place.size.unscored) {
      refuse_as_damaged(*file_, prefix_ + "conversations/is_answer does not match the sizes");
    }
    const auto targets = std::span(examples.targets.tokens).last(is_answer.size());
    for (size_t at = 0; at < targets.size(); ++at) {
      if (is_answer[at] == 0) targets[at] = unscored_token;
    }
  }

  std::shared_ptr<const Hdf5File> file_;
  std::string prefix_;
  Windows windows_;
  int64_t vocabulary_size_;
  int32_t end_;
  int64_t targets_ = 0;  ///< In all windows
  int64_t window_count_ = 0;
  std::vector<Place> conversations_;
  int64_t left_out_ = 0;
};

}  // namespace

std::unique_ptr<Split> open_document_split(std::shared_ptr<const Hdf5File> file,
                                           const std::string& name, const Windows& windows) {
  return std::make_unique<DocumentSplit>(std::move(file), name, windows);
}

}  // namespace ringtrain
