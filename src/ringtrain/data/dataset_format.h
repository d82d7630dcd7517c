#pragma once

#include <optional>
#include <string>

#include "ringtrain/core/error.h"
#include "ringtrain/data/split.h"
#include "ringtrain/io/hdf5.h"
#include "ringtrain/tokenizer/tokenizer.h"

/// What the writer and the reader of data sets agree on. docs/data.md shows the layout.
namespace ringtrain {

constexpr int64_t dataset_version = 3;  ///< The newest that this release reads
constexpr const char* dataset_format = "ringtrain data set";

constexpr int64_t max_classes = 1 << 24;
constexpr int64_t max_image_bytes = 1 << 24;
constexpr int64_t max_sequence_tokens = 1 << 18;

/// The tokens of documents are stored and hashed in chunks. Reading a window fetches whole chunks,
/// so they are small.
constexpr int64_t document_chunk_tokens = 1 << 14;

/// The oldest version that can hold such a data set, so that older releases read all that they can.
int64_t dataset_version_for(const Features& features, const SpecialTokens& special);

/// Stores the special tokens that a reader needs, unless they are the defaults.
void write_special_tokens(Hdf5File& file, const SpecialTokens& special);
SpecialTokens read_special_tokens(const Hdf5File& file);

void write_features(Hdf5File& file, const Features& features);
Features read_features(const Hdf5File& file);
/// Refuses a name that is not one of target_kind_names.
TargetKind target_kind_named(const std::string& name);
/// What is wrong with these features, if anything.
std::optional<std::string> fault_in(const Features& features);

/// The examples in a block: about 256 KiB of them.
int64_t block_size_for(const Features& features);
int64_t bytes_per_image(const ImageFeatures& features);
Tensor pixels_of(const ImageExamples& images);
/// The array that says what a model should predict, and its name within a split.
struct TargetArray {
  const char* name;
  Tensor rows;
};
TargetArray targets_of(const ImageExamples& images);
Examples no_examples(const Features& features);

/// What would make a model read out of bounds or spoil its loss, if anything.
std::optional<std::string> fault_in(const Examples& block, const Features& features,
                                    const SpecialTokens& special);

[[noreturn]] void refuse_as_damaged(const Hdf5File& file, const std::string& cause);

/// Adds the fix to whatever is wrong with a stored data set.
template <class Reading>
auto advising(const Reading& reading) {
  try {
    return reading();
  } catch (const UnusableFile&) {
    throw;  // The file may well be valid.
  } catch (const InputError& error) {
    refuse(error.what(), " Make the data set again with `ringtrain datagen`.");
  }
}
/// Of the content, without the ids.
int64_t checksum_of(const Examples& block);

}  // namespace ringtrain
