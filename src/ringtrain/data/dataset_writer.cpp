#include "ringtrain/data/dataset_writer.h"

#include "ringtrain/core/error.h"
#include "ringtrain/data/dataset_format.h"
#include "ringtrain/io/checksum.h"

namespace ringtrain {
namespace {

void add_closed(TokenSequences& sequences, std::span<const int32_t> tokens) {
  if (std::ssize(tokens) >= max_sequence_tokens) {
    refuse("an example has ", counted(std::ssize(tokens), "token"), "; the limit is ",
           grouped(max_sequence_tokens - 1), ".");
  }
  sequences.tokens.insert(sequences.tokens.end(), tokens.begin(), tokens.end());
  sequences.tokens.push_back(end_token);
  sequences.offsets.push_back(static_cast<int32_t>(sequences.tokens.size()));
}

std::span<const uint8_t> bytes_of(std::span<const float> pixels) {
  return {reinterpret_cast<const uint8_t*>(pixels.data()), pixels.size_bytes()};
}

std::string describe(const Features& features) {
  if (const auto* image = std::get_if<ImageFeatures>(&features)) {
    return concat("image ", image->height, ' ', image->width, ' ', image->channels, ' ',
                  image->classes, image->floats ? " floats\n" : "\n",
                  image->target_kind == TargetKind::classes ? "" : name_of(image->target_kind));
  }
  const auto& text = std::get<TextFeatures>(features);
  return concat("text ", text.vocabulary_size, ' ', text.has_inputs, '\n');
}

}  // namespace

DatasetWriter::DatasetWriter(Path destination)
    : path_(destination), destination_(std::move(destination)) {}

void DatasetWriter::start(const Features& features) {
  require(!file_, "the problem starts its data set twice");
  if (const auto fault = fault_in(features)) refuse("cannot make a data set: ", *fault, ".");
  features_ = features;
  block_size_ = block_size_for(features);
  description_ = describe(features);
  for (SplitState& split : splits_) split.block = no_examples(features);

  make_folder(std::filesystem::absolute(path_).parent_path());
  file_ = Hdf5File::create(destination_.temporary());
  file_->set_text("format", dataset_format);
  file_->set_integer("version", dataset_version_for(features));
  write_features(*file_, features);
}

void DatasetWriter::start(const Vocabulary& vocabulary, bool has_inputs) {
  start(TextFeatures{vocabulary.size(), has_inputs});
  file_->write_bytes("vocabulary", vocabulary.model());
  // The pieces and not the model's bytes, which also hold the library's own tables.
  for (int32_t token = 0; token < vocabulary.size(); ++token) {
    description_ += vocabulary.piece(token) + '\n';
  }
}

ImageExamples& DatasetWriter::block_for(SplitName split, std::span<const uint8_t> pixels) {
  auto* block = std::get_if<ImageExamples>(&state_of(split).block);
  require(file_ && block != nullptr && std::ssize(pixels) == bytes_per_image(block->features),
          "the problem adds an image that does not fit the features that it started with");
  return *block;
}

void DatasetWriter::add_image(SplitName split, std::span<const uint8_t> pixels, int32_t label) {
  ImageExamples& block = block_for(split, pixels);
  require(block.features.target_kind == TargetKind::classes,
          "the problem adds a class label, but its target_kind is ",
          name_of(block.features.target_kind), ". Pass the targets as an array of floats.");
  block.pixels.insert(block.pixels.end(), pixels.begin(), pixels.end());
  block.labels.push_back(label);
  count_example(state_of(split), 1);
}

void DatasetWriter::add_image(SplitName split, std::span<const uint8_t> pixels,
                              std::span<const float> targets) {
  ImageExamples& block = block_for(split, pixels);
  const ImageFeatures& features = block.features;
  require(features.target_kind != TargetKind::classes,
          "the problem adds float targets, but its target_kind is classes. Start the writer with "
          "TargetKind::regression or TargetKind::multi_label.");
  require(std::ssize(targets) == features.classes, "the problem adds an image with ",
          counted(std::ssize(targets), "target"), ". Give ", features.classes,
          ", as the `classes` of its features says.");
  const ImageExamples added{.features = features, .targets = {targets.begin(), targets.end()}};
  if (const auto fault = fault_in(added, features)) {
    refuse("in ", state_of(split).name, " example ", size(split), ", ", *fault,
           ". Fix it or leave it out.");
  }
  block.pixels.insert(block.pixels.end(), pixels.begin(), pixels.end());
  block.targets.insert(block.targets.end(), targets.begin(), targets.end());
  count_example(state_of(split), 1);
}

void DatasetWriter::add_image(SplitName split, std::span<const float> pixels, int32_t label) {
  add_image(split, bytes_of(pixels), label);
}

void DatasetWriter::add_image(SplitName split, std::span<const float> pixels,
                              std::span<const float> targets) {
  add_image(split, bytes_of(pixels), targets);
}

void DatasetWriter::add_text(SplitName split, std::span<const int32_t> inputs,
                             std::span<const int32_t> targets) {
  auto* block = std::get_if<TextExamples>(&state_of(split).block);
  const bool has_inputs = block != nullptr && std::get<TextFeatures>(features_).has_inputs;
  require(block != nullptr && (has_inputs || inputs.empty()),
          "the problem adds text that does not fit the features that it started with");
  if (has_inputs) add_closed(block->inputs, inputs);
  add_closed(block->targets, targets);
  count_example(state_of(split), std::max(std::ssize(inputs), std::ssize(targets)) + 1);
}

void DatasetWriter::count_example(SplitState& split, int64_t length) {
  ++split.length_counts[length];
  if (++split.size % block_size_ == 0) write_block(split);
}

void DatasetWriter::write_block(SplitState& split) {
  if (const auto fault = fault_in(split.block, features_)) {
    refuse("among the ", split.name, " examples, ", *fault, ".");
  }
  if (const auto* images = std::get_if<ImageExamples>(&split.block)) {
    file_->append(split.name + "/images", pixels_of(*images));
    const TargetArray targets = targets_of(*images);
    file_->append(concat(split.name, '/', targets.name), targets.rows);
  } else {
    const auto& text = std::get<TextExamples>(split.block);
    write_sequences(split.name + "/inputs", text.inputs, split.input_tokens);
    write_sequences(split.name + "/targets", text.targets, split.target_tokens);
  }
  split.checksums.push_back(checksum_of(split.block));
  split.block = no_examples(features_);
}

void DatasetWriter::write_sequences(const std::string& name, const TokenSequences& sequences,
                                    int64_t& written) {
  if (sequences.tokens.empty()) return;
  // A later block's first offset is the last of the block before.
  std::vector<int64_t> offsets(sequences.offsets.begin() + (written > 0 ? 1 : 0),
                               sequences.offsets.end());
  for (int64_t& offset : offsets) offset += written;
  file_->append(name + "/offsets", as_array(offsets));
  file_->append(name + "/tokens", as_array(sequences.tokens));
  written = offsets.back();
}

void DatasetWriter::commit() {
  Checksum fingerprint;
  fingerprint.add(description_);
  for (SplitState& split : splits_) {
    if (split.size == 0) refuse("there are no ", split.name, " examples; a data set needs some.");
    if (split.size % block_size_ != 0) write_block(split);

    std::vector<int64_t> length_counts;
    for (const auto& [length, count] : split.length_counts) {
      length_counts.insert(length_counts.end(), {length, count});
    }
    const Shape pairs{std::ssize(split.length_counts), 2};
    file_->write(split.name + "/length_counts", as_array(length_counts).reshaped(pairs));
    const Tensor checksums = as_array(split.checksums);
    file_->write(split.name + "/checksums", checksums);
    fingerprint.add(split.name).add(checksums.raw(), checksums.bytes());
  }
  file_->set_text("fingerprint", fingerprint.text());
  file_->close();
  destination_.commit();
}

}  // namespace ringtrain
