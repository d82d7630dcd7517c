#include "ringtrain/nn/sample_examples.h"

#include <algorithm>

namespace ringtrain {

Examples sample_examples(const Features& features, int64_t items, int64_t length) {
  if (const auto* image = std::get_if<ImageFeatures>(&features)) {
    ImageExamples examples{.features = *image, .ids = std::vector<int64_t>(items)};
    examples.pixels.resize(items * image->height * image->width * image->channels *
                           (image->floats ? sizeof(float) : 1));
    if (image->target_kind == TargetKind::classes) {
      examples.labels.resize(items);
    } else {
      examples.targets.resize(items * image->classes);
    }
    return examples;
  }
  TextExamples examples{.targets = {.tokens = std::vector<int32_t>(items)}};
  for (int64_t first = 0; first < items; first += length) {
    examples.ids.push_back(0);
    examples.targets.offsets.push_back(static_cast<int32_t>(std::min(first + length, items)));
  }
  if (std::get<TextFeatures>(features).has_inputs) examples.inputs = examples.targets;
  return examples;
}

}  // namespace ringtrain
