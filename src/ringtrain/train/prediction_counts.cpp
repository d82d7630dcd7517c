#include "ringtrain/train/prediction_counts.h"

namespace ringtrain {

PredictionCounts::PredictionCounts(const Features& features)
    : has_bleu_(std::holds_alternative<TextFeatures>(features) && !has_documents(features)) {
  constexpr int64_t max_classes = 100;
  const auto* image = std::get_if<ImageFeatures>(&features);
  if (image == nullptr) return;
  if (image->target_kind == TargetKind::regression) r_squared_.emplace(image->classes);
  if (image->target_kind == TargetKind::classes && image->classes <= max_classes) {
    classes_ = image->classes;
  }
  confusion_.resize(classes_ * classes_);
}

void PredictionCounts::add(const Examples& examples, const Predictions& predicted) {
  if (r_squared_) {
    const std::vector<float>& targets = std::get<ImageExamples>(examples).targets;
    require(predicted.values.size() == targets.size(), "the model predicts ",
            predicted.values.size(), " values for ", targets.size(),
            " regression targets. End its forward() with image_loss(tape, outputs, batch).");
    return r_squared_->add(predicted.values, targets);
  }
  const std::span<const int32_t> predictions = predicted.classes;
  if (predictions.empty()) return;
  if (const auto* images = std::get_if<ImageExamples>(&examples)) {
    for (size_t at = 0; classes_ > 0 && at < images->labels.size(); ++at) {
      if (predictions[at] < classes_) ++confusion_[images->labels[at] * classes_ + predictions[at]];
    }
    return;
  }
  if (!has_bleu_) return;
  const auto& [tokens, offsets] = std::get<TextExamples>(examples).targets;
  for (size_t at = 1; at < offsets.size(); ++at) {
    const std::vector<int32_t> wanted(tokens.begin() + offsets[at - 1],
                                      tokens.begin() + offsets[at]);
    bleu_.add(predictions.subspan(offsets[at - 1], wanted.size()), std::span(&wanted, 1));
  }
}

void PredictionCounts::report_in(Measurement& measurement, Communicator& communicator) {
  constexpr const char* label = "the evaluation's predictions";
  if (r_squared_) measurement.extras.emplace_back("r2", r_squared_->gather(communicator, label));
  if (measurement.totals.targets > 0) return;  // The model predicted no classes.
  if (has_bleu_) {
    communicator.allreduce(Tensor::borrow(&bleu_, DType::int64, {BleuCounts::fields}), label);
    measurement.extras.emplace_back("approx_bleu_score", bleu_.score());
    return;
  }
  if (confusion_.empty()) return;
  communicator.allreduce(confusion_, label);
  for (auto row = confusion_.begin(); row != confusion_.end(); row += classes_) {
    measurement.confusion.emplace_back(row, row + classes_);
  }
}

}  // namespace ringtrain
