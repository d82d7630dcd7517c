#include "ringtrain/nn/batch.h"

#include <algorithm>

#include "ringtrain/core/error.h"
#include "ringtrain/core/integers.h"
#include "ringtrain/core/random.h"

namespace ringtrain {
namespace {

int64_t row_key(uint64_t key, int64_t step, int64_t example, int64_t position) {
  const auto words =
      philox(key, static_cast<uint64_t>(example), static_cast<uint64_t>(step << 24 | position));
  return static_cast<int64_t>(uint64_t{words[1]} << 32 | words[0]);
}

std::vector<int32_t> padded(std::vector<int32_t> tokens, int32_t filler) {
  tokens.resize(static_cast<size_t>(round_up(std::ssize(tokens), row_multiple)), filler);
  return tokens;
}

// Lets ops validate the indices on a GPU too, where they cannot read them.
Tensor bounded(const Tensor& uploaded, const std::vector<int32_t>& indices) {
  return indices.empty() ? uploaded : uploaded.with_max_value(std::ranges::max(indices));
}

void check_targets(const ImageExamples& examples) {
  const ImageFeatures& features = examples.features;
  if (features.target_kind == TargetKind::classes) {
    require(examples.targets.empty(),
            "the examples have targets, but their features.target_kind is classes. Set it to "
            "TargetKind::regression or TargetKind::multi_label.");
    return;
  }
  require(std::ssize(examples.targets) == std::ssize(examples.ids) * features.classes, "there are ",
          examples.targets.size(), " targets for ", examples.ids.size(), " images. Give ",
          features.classes, " per image, as features.classes says.");
}

// The host's side of a PackedText.
struct TextRows {
  TextRows(const std::vector<int32_t>& tokens, const std::vector<int32_t>& offsets,
           const std::vector<int64_t>& examples, uint64_t key, int64_t step)
      : ids(padded(tokens, padding_token)), positions(ids.size()), row_keys(ids.size()) {
    require(ids.empty() || std::ranges::min(ids) >= 0, "the batch has a negative token id");
    for (size_t sequence = 0; sequence + 1 < offsets.size(); ++sequence) {
      const int32_t first = offsets[sequence];
      const int32_t length = offsets[sequence + 1] - first;
      longest = std::max<int64_t>(longest, length);
      for (int32_t position = 0; position < length; ++position) {
        positions[first + position] = position;
        row_keys[first + position] = row_key(key, step, examples[sequence], position);
      }
    }
  }

  void shift_right() {
    for (size_t row = ids.size(); row-- > 0;) {
      ids[row] = positions[row] == 0 ? padding_token : ids[row - 1];
    }
  }

  std::vector<int32_t> ids;
  std::vector<int32_t> positions;
  std::vector<int64_t> row_keys;
  int64_t longest = 0;
};

}  // namespace

int64_t decoding_rows(const Backend& backend, int64_t hypotheses) {
  if (!backend.info().host_memory || hypotheses > 32) return round_up(hypotheses, row_multiple);
  return hypotheses <= 8 ? hypotheses : round_up(hypotheses, 4);
}

BatchLoader::BatchLoader(Backend& backend, DType compute, uint64_t seed)
    : backend_(backend),
      compute_(compute),
      dropout_key_(derive_key(seed, "dropout")),
      uploader_(backend) {}

Batch BatchLoader::load(const Examples& examples, int64_t step) {
  return std::visit([&](const auto& kind) -> Batch { return load_kind(kind, step); }, examples);
}

ImageBatch BatchLoader::load_kind(const ImageExamples& examples, int64_t step) {
  check_targets(examples);
  std::vector<int64_t> row_keys;
  row_keys.reserve(examples.ids.size());
  for (const int64_t id : examples.ids) row_keys.push_back(row_key(dropout_key_, step, id, 0));
  const ImageFeatures& features = examples.features;
  const Shape shape{std::ssize(examples.ids), features.height, features.width, features.channels};
  const Tensor pixels =
      as_array(examples.pixels).view_bytes(0, features.floats ? DType::fp32 : DType::uint8, shape);
  const bool has_labels = features.target_kind == TargetKind::classes;
  const Tensor wanted = has_labels
                            ? as_array(examples.labels)
                            : as_array(examples.targets).reshaped({shape.rows(), features.classes});
  const auto sent = uploader_.upload(std::array{pixels, wanted, as_array(row_keys)});

  const Tensor images = backend_.allocate(compute_, shape);
  backend_.convert(sent[0].reshaped(shape), features.floats ? 1 : 1 / 255.0F, {images});
  return {.images = images,
          .labels = has_labels ? bounded(sent[1], examples.labels) : Tensor(),
          .row_keys = sent[2],
          .targets = has_labels ? Tensor() : sent[1],
          .target_kind = features.target_kind};
}

TextBatch BatchLoader::load_kind(const TextExamples& examples, int64_t step) {
  const TextRows inputs(examples.inputs.tokens, examples.inputs.offsets, examples.ids, dropout_key_,
                        step);
  const std::vector<int32_t>& previous = examples.previous_tokens;
  require(previous.empty() || previous.size() == examples.targets.tokens.size(), "there are ",
          previous.size(), " previous tokens for ", examples.targets.tokens.size(), " targets");
  TextRows targets(previous.empty() ? examples.targets.tokens : previous, examples.targets.offsets,
                   examples.ids, dropout_key_, step);
  if (previous.empty()) targets.shift_right();
  const std::vector<int32_t> labels = padded(examples.targets.tokens, unscored_token);

  const auto sent = uploader_.upload(std::array{
      as_array(inputs.ids), as_array(inputs.positions), as_array(inputs.row_keys),
      as_array(examples.inputs.offsets), as_array(targets.ids), as_array(targets.positions),
      as_array(targets.row_keys), as_array(examples.targets.offsets), as_array(labels)});
  return {.inputs = {bounded(sent[0], inputs.ids),
                     bounded(sent[1], inputs.positions),
                     sent[2],
                     {sent[3], inputs.longest}},
          .targets = {bounded(sent[4], targets.ids),
                      bounded(sent[5], targets.positions),
                      sent[6],
                      {sent[7], targets.longest}},
          .labels = bounded(sent[8], labels)};
}

}  // namespace ringtrain
