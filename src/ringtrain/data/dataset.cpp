#include "ringtrain/data/dataset.h"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "ringtrain/core/error.h"
#include "ringtrain/core/integers.h"
#include "ringtrain/data/dataset_format.h"
#include "ringtrain/data/document_split.h"
#include "ringtrain/data/problems/problems.h"

namespace ringtrain {
namespace {

void copy_sequence(const TokenSequences& from, int64_t index, TokenSequences& to) {
  if (from.tokens.empty()) return;
  to.tokens.insert(to.tokens.end(), from.tokens.begin() + from.offsets[index],
                   from.tokens.begin() + from.offsets[index + 1]);
  require(to.tokens.size() <= INT32_MAX, "a batch has more than 2^31 tokens");
  to.offsets.push_back(static_cast<int32_t>(to.tokens.size()));
}

/// Reads whole blocks, checks them, and keeps the latest window of them.
class StoredSplit final : public Split {
 public:
  StoredSplit(std::shared_ptr<const Hdf5File> file, const std::string& name,
              const Features& features)
      : file_(std::move(file)),
        prefix_(name + '/'),
        features_(features),
        special_(read_special_tokens(*file_)),
        block_size_(block_size_for(features)),
        size_(stored_size()),
        checksums_(file_->read_vector<int64_t>(prefix_ + "checksums")),
        length_counts_(file_->read_vector<int64_t>(prefix_ + "length_counts")) {
    if (size_ < 0 || divide_up(size_, block_size_) != std::ssize(checksums_)) {
      refuse_as_damaged(*file_, concat("the ", name, " examples do not match their checksums"));
    }
  }

  int64_t size() const override { return size_; }
  int64_t block_size() const override { return block_size_; }

  int64_t count_longer_than(int64_t max_length) override {
    int64_t count = 0;
    for (size_t pair = 0; max_length > 0 && pair + 1 < length_counts_.size(); pair += 2) {
      if (length_counts_[pair] > max_length) count += length_counts_[pair + 1];
    }
    return count;
  }

  void reserve_blocks(int64_t count) override {
    // A block of one example is read only once in an epoch.
    if (block_size_ > 1) capacity_ = std::max(capacity_, count);
  }

  std::vector<ExampleSize> sizes(int64_t first, int64_t count) override {
    require(first >= 0 && count >= 0 && count <= size_ - first, "no examples ", first, " + ", count,
            " among ", size_);
    std::vector<ExampleSize> sizes(count);
    const auto measure = [&](const char* side, int32_t ExampleSize::* length) {
      const auto offsets = advising([&] { return read_offsets(side, first, count); });
      for (int64_t index = 0; index < count; ++index) {
        sizes[index].*length = static_cast<int32_t>(offsets[index + 1] - offsets[index]);
      }
    };
    if (has_inputs()) measure("inputs", &ExampleSize::inputs);
    if (is_text()) measure("targets", &ExampleSize::targets);
    return sizes;
  }

  Examples read(std::span<const int64_t> ids) override {
    return is_text() ? Examples(gather_text(ids)) : Examples(gather_images(ids));
  }

 private:
  bool is_text() const { return std::holds_alternative<TextFeatures>(features_); }
  bool has_labels() const { return target_kind_of(features_) == TargetKind::classes; }
  bool has_inputs() const { return is_text() && std::get<TextFeatures>(features_).has_inputs; }

  int64_t stored_size() const {
    if (is_text()) return file_->type_of(prefix_ + "targets/offsets").shape.rows() - 1;
    const char* name = targets_of({std::get<ImageFeatures>(features_)}).name;
    return file_->type_of(prefix_ + name).shape.rows();
  }

  ImageExamples gather_images(std::span<const int64_t> ids) {
    ImageExamples images{std::get<ImageFeatures>(features_), {ids.begin(), ids.end()}};
    const int64_t bytes = bytes_per_image(images.features);
    images.pixels.reserve(ids.size() * bytes);
    const int64_t outputs = images.features.classes;
    for (const int64_t id : ids) {
      const auto& block = std::get<ImageExamples>(block_with(id));
      const auto pixels = block.pixels.begin() + id % block_size_ * bytes;
      images.pixels.insert(images.pixels.end(), pixels, pixels + bytes);
      if (has_labels()) {
        images.labels.push_back(block.labels[id % block_size_]);
      } else {
        const auto targets = block.targets.begin() + id % block_size_ * outputs;
        images.targets.insert(images.targets.end(), targets, targets + outputs);
      }
    }
    return images;
  }

  TextExamples gather_text(std::span<const int64_t> ids) {
    TextExamples text{{ids.begin(), ids.end()}};
    for (const int64_t id : ids) {
      const auto& block = std::get<TextExamples>(block_with(id));
      copy_sequence(block.inputs, id % block_size_, text.inputs);
      copy_sequence(block.targets, id % block_size_, text.targets);
      if (special_.start == padding_token) continue;
      std::vector<int32_t>& previous = text.previous_tokens;
      const auto first = text.targets.tokens.begin() + std::ssize(previous);
      previous.push_back(special_.start);
      previous.insert(previous.end(), first, text.targets.tokens.end() - 1);
    }
    return text;
  }

  const Examples& block_with(int64_t id) {
    require(id >= 0 && id < size_, "no example ", id, " among ", size_);
    const int64_t index = id / block_size_;
    if (const auto found = cache_.find(index); found != cache_.end()) return found->second;
    // A plan is done with one window before the next, so the oldest block is the one to lose.
    if (std::ssize(arrivals_) == capacity_) {
      cache_.erase(arrivals_.front());
      arrivals_.pop_front();
    }
    Examples block = advising([&] { return read_block(index); });
    arrivals_.push_back(index);
    return cache_.emplace(index, std::move(block)).first->second;
  }

  Examples read_block(int64_t index) const {
    const int64_t first = index * block_size_;
    const int64_t count = std::min(block_size_, size_ - first);
    Examples block = no_examples(features_);
    if (auto* images = std::get_if<ImageExamples>(&block)) {
      images->pixels.resize(count * bytes_per_image(images->features));
      images->labels.resize(has_labels() ? count : 0);
      images->targets.resize(has_labels() ? 0 : count * images->features.classes);
      file_->read_rows(prefix_ + "images", first, pixels_of(*images));
      const TargetArray targets = targets_of(*images);
      file_->read_rows(prefix_ + targets.name, first, targets.rows);
    } else {
      auto& text = std::get<TextExamples>(block);
      if (has_inputs()) text.inputs = read_sequences("inputs", first, count);
      text.targets = read_sequences("targets", first, count);
    }
    if (checksum_of(block) != checksums_[index]) {
      refuse_as_damaged(*file_, concat("block ", prefix_, index, " does not match its checksum"));
    }
    if (const auto fault = fault_in(block, features_, special_)) refuse_as_damaged(*file_, *fault);
    return block;
  }

  std::vector<int64_t> read_offsets(const char* side, int64_t first, int64_t count) const {
    const std::string name = concat(prefix_, side, "/offsets");
    std::vector<int64_t> offsets(count + 1);
    file_->read_rows(name, first, as_array(offsets));
    const auto impossible = [](int64_t start, int64_t end) {
      return start < 0 || end <= start || end - start > max_sequence_tokens;
    };
    if (std::ranges::adjacent_find(offsets, impossible) != offsets.end()) {
      refuse_as_damaged(*file_, name + " gives an impossible length");
    }
    return offsets;
  }

  TokenSequences read_sequences(const char* side, int64_t first, int64_t count) const {
    const std::vector<int64_t> offsets = read_offsets(side, first, count);
    TokenSequences sequences;
    for (const int64_t end : std::span(offsets).subspan(1)) {
      sequences.offsets.push_back(static_cast<int32_t>(end - offsets[0]));
    }
    sequences.tokens.resize(sequences.offsets.back());
    file_->read_rows(concat(prefix_, side, "/tokens"), offsets[0], as_array(sequences.tokens));
    return sequences;
  }

  std::shared_ptr<const Hdf5File> file_;
  std::string prefix_;
  Features features_;
  SpecialTokens special_;
  int64_t block_size_;
  int64_t size_;
  std::vector<int64_t> checksums_;
  std::vector<int64_t> length_counts_;  ///< Pairs of a longer side's length and a count
  std::unordered_map<int64_t, Examples> cache_;
  std::deque<int64_t> arrivals_;
  int64_t capacity_ = window_blocks;
};

Dataset read_dataset(const Path& path, const Windows& windows) {
  const auto file = std::make_shared<const Hdf5File>(Hdf5File::open(path));
  if (!file->has_attribute("format") || file->text("format") != dataset_format) {
    refuse(path.string(), " is not a ringtrain data set.");
  }
  if (const int64_t version = file->integer("version"); version > dataset_version) {
    throw UnusableFile(concat(path.string(), " has format version ", version,
                              ", from a newer ringtrain; this one reads up to version ",
                              dataset_version, ". Load a newer ringtrain."));
  }
  Dataset dataset{read_features(*file), file->text("fingerprint")};
  if (const auto fault = fault_in(dataset.features)) refuse_as_damaged(*file, *fault);
  if (file->contains("vocabulary")) dataset.vocabulary = file->read_bytes("vocabulary");
  if (file->contains("sources")) dataset.sources = file->read_bytes("sources");
  const auto open = [&](const std::string& name) -> std::unique_ptr<Split> {
    if (has_documents(dataset.features)) return open_document_split(file, name, windows);
    return std::make_unique<StoredSplit>(file, name, dataset.features);
  };
  dataset.train = open("train");
  dataset.dev = open("dev");
  return dataset;
}

}  // namespace

Windows Windows::from(const HParams& hparams) {
  if (!hparams.values().contains("attend_across_documents")) return {};
  return {hparams.integer("sequence_length", 1, max_sequence_tokens),
          hparams.boolean("attend_across_documents")};
}

Path dataset_path(const Path& data_dir, const std::string& problem) {
  return data_dir / (problem + ".h5");
}

Dataset open_dataset(const Path& data_dir, const std::string& problem, const Windows& windows) {
  const Path path = dataset_path(data_dir, problem);
  std::error_code unreadable;  // Opening it will give the reason.
  if (!exists(path, unreadable) && !unreadable) {
    refuse("there is no data set ", path.string(), ". Add --generate_data, or make it with\n",
           command_that_generates(problem, data_dir));
  }
  return advising([&] { return read_dataset(path, windows); });
}

}  // namespace ringtrain
