#pragma once

#include <optional>
#include <string>

#include "ringtrain/data/split.h"
#include "ringtrain/io/hdf5.h"

/// What the writer and the reader of data sets agree on. docs/data.md shows the layout.
namespace ringtrain {

constexpr int64_t dataset_version = 1;
constexpr const char* dataset_format = "ringtrain data set";

constexpr int64_t max_classes = 1 << 24;
constexpr int64_t max_image_bytes = 1 << 24;
constexpr int64_t max_sequence_tokens = 1 << 18;

void write_features(Hdf5File& file, const Features& features);
Features read_features(const Hdf5File& file);
/// What is wrong with these features, if anything.
std::optional<std::string> fault_in(const Features& features);

/// The examples in a block: about 256 KiB of them.
int64_t block_size_for(const Features& features);
int64_t bytes_per_image(const ImageFeatures& features);
Tensor pixels_of(const ImageExamples& images);
Examples no_examples(const Features& features);

/// What would make a model read out of bounds, if anything.
std::optional<std::string> fault_in(const Examples& block, const Features& features);
/// Of the content, without the ids.
int64_t checksum_of(const Examples& block);

}  // namespace ringtrain
