#pragma once

#include <array>
#include <cstdint>
#include <variant>
#include <vector>

/// What data sets give and models take, in host memory.
namespace ringtrain {

/// What a model is to predict for an image.
enum class TargetKind : uint8_t {
  classes,      ///< One of several classes
  multi_label,  ///< For each of several labels, whether it applies: a number from 0 to 1
  regression,   ///< One or several real numbers
};

/// In the enum's order, as flags and files spell them.
inline constexpr std::array target_kind_names{"classes", "multi_label", "regression"};
constexpr const char* name_of(TargetKind kind) {
  return target_kind_names[static_cast<size_t>(kind)];
}

struct ImageFeatures {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  /// The width of a model's output: the number of classes, labels or regression targets.
  int64_t classes = 0;
  /// Whether a pixel is a float that models get as it is, and not a byte that is divided by 255.
  bool floats = false;
  TargetKind target_kind = TargetKind::classes;

  bool operator==(const ImageFeatures&) const = default;
};

struct TextFeatures {
  int64_t vocabulary_size = 0;
  bool has_inputs = false;  ///< False for language modelling

  bool operator==(const TextFeatures&) const = default;
};

/// What a model must know of a problem to choose its shapes.
using Features = std::variant<ImageFeatures, TextFeatures>;

/// Text counts as classes.
constexpr TargetKind target_kind_of(const Features& features) {
  const auto* image = std::get_if<ImageFeatures>(&features);
  return image != nullptr ? image->target_kind : TargetKind::classes;
}

constexpr int32_t padding_token = 0;
constexpr int32_t end_token = 1;

/// Sequences laid end to end. Each is at least its closing end_token.
struct TokenSequences {
  std::vector<int32_t> tokens;
  std::vector<int32_t> offsets{0};  ///< Sequence i is tokens[offsets[i] .. offsets[i + 1])
};

struct ImageExamples {
  ImageFeatures features;
  std::vector<int64_t> ids;     ///< Each example's index in its split; dropout is keyed on it
  std::vector<uint8_t> pixels;  ///< The bytes of [example, height, width, channel]
  std::vector<int32_t> labels;  ///< For classes
  std::vector<float> targets;   ///< For the other kinds: [example, features.classes]
};

struct TextExamples {
  std::vector<int64_t> ids;  ///< As in ImageExamples
  TokenSequences inputs;     ///< No sequences for language modelling
  TokenSequences targets;
};

using Examples = std::variant<ImageExamples, TextExamples>;

}  // namespace ringtrain
