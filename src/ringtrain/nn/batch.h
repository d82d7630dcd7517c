#pragma once

#include <variant>

#include "ringtrain/device/uploader.h"
#include "ringtrain/nn/examples.h"

namespace ringtrain {

/// Libraries keep a plan for each shape; rounding keeps the shapes few, and suits vector units.
constexpr int64_t row_multiple = 16;

/// The rows of a step of decoding with this many hypotheses. A CPU pays for each row of padding, so
/// it rounds small counts less.
int64_t decoding_rows(const Backend& backend, int64_t hypotheses);

struct ImageBatch {
  Tensor images;    ///< [images, height, width, channels] in the compute type
  Tensor labels;    ///< int32 [images] for classes, and otherwise absent
  Tensor row_keys;  ///< For Dropout
  Tensor targets;   ///< fp32 [images, outputs] for the other kinds, and absent for classes
  TargetKind target_kind = TargetKind::classes;
};

/// Sequences laid end to end, one row per token, and then a few padding rows.
struct PackedText {
  Tensor ids;
  Tensor positions;
  Tensor row_keys;  ///< For Dropout
  Sequences sequences;
};

struct TextBatch {
  PackedText inputs;   ///< No sequences for language modelling
  PackedText targets;  ///< Shifted right: a row holds the token before its label
  Tensor labels;
};

using Batch = std::variant<ImageBatch, TextBatch>;

/// Puts examples on the device in the form that models take.
class BatchLoader {
 public:
  BatchLoader(Backend& backend, DType compute, uint64_t seed);

  /// `step` keys the dropout masks. The batch is valid until the next load.
  Batch load(const Examples& examples, int64_t step);

 private:
  ImageBatch load_kind(const ImageExamples& examples, int64_t step);
  TextBatch load_kind(const TextExamples& examples, int64_t step);

  Backend& backend_;
  DType compute_;
  uint64_t dropout_key_;
  Uploader uploader_;
};

}  // namespace ringtrain
