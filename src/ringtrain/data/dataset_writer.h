#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>

#include "ringtrain/data/external_shuffle.h"
#include "ringtrain/io/hdf5.h"
#include "ringtrain/nn/examples.h"
#include "ringtrain/tokenizer/vocabulary.h"

namespace ringtrain {

enum class SplitName : uint8_t { train, dev };

/// Stores a problem's examples in bounded memory. They keep their order, unless the training split
/// exceeds one window of a batch plan, which could not mix it. Such a split is stored shuffled.
/// Nothing is created before start(), and nothing appears under the file's name before commit().
class DatasetWriter {
 public:
  explicit DatasetWriter(Path destination);

  /// Call one of these, once, before adding examples.
  void start(const Features& features);
  void start(const Tokenizer& tokenizer, bool has_inputs);

  /// Pixels are [height, width, channel].
  void add_image(SplitName split, std::span<const uint8_t> pixels, int32_t label);
  /// For features that say `floats`.
  void add_image(SplitName split, std::span<const float> pixels, int32_t label);
  /// For features whose `target_kind` is regression or multi_label, with `classes` targets each.
  void add_image(SplitName split, std::span<const uint8_t> pixels, std::span<const float> targets);
  void add_image(SplitName split, std::span<const float> pixels, std::span<const float> targets);
  /// Closes each side with the tokenizer's end token. A problem without inputs gives none.
  void add_text(SplitName split, std::span<const int32_t> inputs, std::span<const int32_t> targets);

  int64_t size(SplitName split) const { return state_of(split).size; }
  bool shuffles() const { return shuffle_ && shuffle_->shuffles(); }
  /// Refuses a split without examples. `sources` becomes Dataset::sources.
  void commit(const std::string& sources = "");

 private:
  struct SplitState {
    std::string name;
    Examples block;
    int64_t size = 0;
    int64_t stored = 0;        ///< In the file or the block
    int64_t input_tokens = 0;  ///< Already in the file
    int64_t target_tokens = 0;
    std::vector<int64_t> checksums;
    std::map<int64_t, int64_t> length_counts;
  };

  SplitState& state_of(SplitName split) { return splits_.at(static_cast<size_t>(split)); }
  const SplitState& state_of(SplitName split) const {
    return splits_.at(static_cast<size_t>(split));
  }
  const ImageFeatures& features_for(std::span<const uint8_t> pixels) const;
  /// A record is the bytes of an example's two parts, after the size of the first.
  void add(SplitName split, std::span<const std::byte> first, std::span<const std::byte> second);
  void store(SplitState& split, std::string_view record);
  void check(SplitName split, const Examples& example) const;
  void write_block(SplitState& split);
  void write_sequences(const std::string& name, const TokenSequences& sequences, int64_t& written);

  Path path_;
  AtomicFile destination_;
  std::optional<Hdf5File> file_;
  std::optional<ExternalShuffle> shuffle_;
  Features features_;
  SpecialTokens special_;
  int64_t block_size_ = 0;
  std::string description_;  ///< What the fingerprint covers besides the examples
  std::array<SplitState, 2> splits_{{{"train"}, {"dev"}}};
};

}  // namespace ringtrain
