#include "ringtrain/data/dataset_writer.h"

#include <cstring>

#include "ringtrain/core/error.h"
#include "ringtrain/data/dataset_format.h"
#include "ringtrain/io/checksum.h"

namespace ringtrain {
namespace {

template <class Element>
void append(std::vector<Element>& elements, std::string_view bytes) {
  const size_t before = elements.size();
  elements.resize(before + bytes.size() / sizeof(Element));
  if (!bytes.empty()) std::memcpy(&elements[before], bytes.data(), bytes.size());
}

void add_closed(TokenSequences& sequences, std::string_view tokens, int32_t end) {
  append(sequences.tokens, tokens);
  sequences.tokens.push_back(end);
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
  require(!has_documents(features), "a DatasetWriter stores lines of text, and not documents");
  if (const auto fault = fault_in(features)) refuse("cannot make a data set: ", *fault, ".");
  features_ = features;
  block_size_ = block_size_for(features);
  description_ = describe(features);
  for (SplitState& split : splits_) split.block = no_examples(features);

  make_folder(std::filesystem::absolute(path_).parent_path());
  shuffle_.emplace(Path(destination_.temporary()) += ".shuffle", window_blocks * block_size_);
  file_ = Hdf5File::create(destination_.temporary());
  file_->set_text("format", dataset_format);
  file_->set_integer("version", dataset_version_for(features, special_));
  write_features(*file_, features);
  write_special_tokens(*file_, special_);
}

void DatasetWriter::start(const Tokenizer& tokenizer, bool has_inputs) {
  special_ = tokenizer.special_tokens();
  start(TextFeatures{tokenizer.size(), has_inputs});
  file_->write_bytes("vocabulary", tokenizer.model());
  // The pieces and not the model's bytes, which also hold the library's own tables.
  for (int32_t token = 0; token < tokenizer.size(); ++token) {
    description_ += tokenizer.piece(token) + '\n';
  }
}

const ImageFeatures& DatasetWriter::features_for(std::span<const uint8_t> pixels) const {
  const auto* features = std::get_if<ImageFeatures>(&features_);
  require(file_ && features != nullptr && std::ssize(pixels) == bytes_per_image(*features),
          "the problem adds an image that does not fit the features that it started with");
  return *features;
}

void DatasetWriter::add_image(SplitName split, std::span<const uint8_t> pixels, int32_t label) {
  const ImageFeatures& features = features_for(pixels);
  require(features.target_kind == TargetKind::classes,
          "the problem adds a class label, but its target_kind is ", name_of(features.target_kind),
          ". Pass the targets as an array of floats.");
  check(split, ImageExamples{.features = features, .labels = {label}});
  add(split, as_bytes(pixels), as_bytes(std::span(&label, 1)));
}

void DatasetWriter::add_image(SplitName split, std::span<const uint8_t> pixels,
                              std::span<const float> targets) {
  const ImageFeatures& features = features_for(pixels);
  require(features.target_kind != TargetKind::classes,
          "the problem adds float targets, but its target_kind is classes. Start the writer with "
          "TargetKind::regression or TargetKind::multi_label.");
  require(std::ssize(targets) == features.classes, "the problem adds an image with ",
          counted(std::ssize(targets), "target"), ". Give ", features.classes,
          ", as the `classes` of its features says.");
  check(split, ImageExamples{.features = features, .targets = {targets.begin(), targets.end()}});
  add(split, as_bytes(pixels), as_bytes(targets));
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
  const auto* features = std::get_if<TextFeatures>(&features_);
  require(file_ && features != nullptr && (features->has_inputs || inputs.empty()),
          "the problem adds text that does not fit the features that it started with");
  if (const int64_t length = std::max(std::ssize(inputs), std::ssize(targets));
      length >= max_sequence_tokens) {
    refuse("an example has ", counted(length, "token"), "; the limit is ",
           grouped(max_sequence_tokens - 1), ".");
  }
  TextExamples example;
  example.inputs.tokens.assign(inputs.begin(), inputs.end());
  example.targets.tokens.assign(targets.begin(), targets.end());
  check(split, std::move(example));
  add(split, as_bytes(inputs), as_bytes(targets));
}

void DatasetWriter::check(SplitName split, const Examples& example) const {
  if (const auto fault = fault_in(example, features_, special_)) {
    refuse("in ", state_of(split).name, " example ", size(split), ", ", *fault,
           ". Fix it or leave it out.");
  }
}

void DatasetWriter::add(SplitName split, std::span<const std::byte> first,
                        std::span<const std::byte> second) {
  const auto first_size = static_cast<uint32_t>(first.size());
  std::string record;
  record.reserve(sizeof first_size + first.size() + second.size());
  for (const auto part : {as_bytes(std::span<const uint32_t>(&first_size, 1)), first, second}) {
    record += std::string_view(reinterpret_cast<const char*>(part.data()), part.size());
  }
  ++state_of(split).size;
  if (split == SplitName::train) return shuffle_->add(std::move(record));
  store(state_of(split), record);
}

void DatasetWriter::store(SplitState& split, std::string_view record) {
  uint32_t first_size = 0;
  std::memcpy(&first_size, record.data(), sizeof first_size);
  const std::string_view first = record.substr(sizeof first_size, first_size);
  const std::string_view second = record.substr(sizeof first_size + first_size);
  size_t length = 1;
  if (auto* images = std::get_if<ImageExamples>(&split.block)) {
    append(images->pixels, first);
    const bool has_labels = images->features.target_kind == TargetKind::classes;
    has_labels ? append(images->labels, second) : append(images->targets, second);
  } else {
    auto& text = std::get<TextExamples>(split.block);
    if (std::get<TextFeatures>(features_).has_inputs) add_closed(text.inputs, first, special_.end);
    add_closed(text.targets, second, special_.end);
    length += std::max(first.size(), second.size()) / sizeof(int32_t);
  }
  ++split.length_counts[static_cast<int64_t>(length)];
  if (++split.stored % block_size_ == 0) write_block(split);
}

void DatasetWriter::write_block(SplitState& split) {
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

void DatasetWriter::commit(const std::string& sources) {
  for (const SplitState& split : splits_) {
    if (split.size == 0) refuse("there are no ", split.name, " examples; a data set needs some.");
  }
  shuffle_->drain([&](std::string_view record) { store(state_of(SplitName::train), record); });
  Checksum fingerprint;
  fingerprint.add(description_);
  for (SplitState& split : splits_) {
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
  if (!sources.empty()) file_->write_bytes("sources", sources);
  file_->set_text("fingerprint", fingerprint.text());
  file_->close();
  destination_.commit();
}

}  // namespace ringtrain
