#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <tuple>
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
  /// Whether the text is documents or conversations, which keep their white space, and not lines.
  bool has_documents = false;

  bool operator==(const TextFeatures&) const = default;
};

/// What a model must know of a problem to choose its shapes.
using Features = std::variant<ImageFeatures, TextFeatures>;

constexpr bool has_documents(const Features& features) {
  const auto* text = std::get_if<TextFeatures>(&features);
  return text != nullptr && text->has_documents;
}

/// Text counts as classes.
constexpr TargetKind target_kind_of(const Features& features) {
  const auto* image = std::get_if<ImageFeatures>(&features);
  return image != nullptr ? image->target_kind : TargetKind::classes;
}

// These are the special tokens of data sets with a SentencePiece vocabulary or with none. Any other
// tokenizer has its own: see SpecialTokens.
constexpr int32_t padding_token = 0;
constexpr int32_t end_token = 1;

constexpr int32_t unscored_token = -1;

/// Sequences laid end to end. None is empty.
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
  TokenSequences targets;    ///< The loss leaves out a target that is `unscored_token`
  /// The token that comes before each target. If this is empty, that is the previous target, and
  /// padding_token at the start of a sequence.
  std::vector<int32_t> previous_tokens;

  /// Keeps the released `auto& [ids, inputs, targets] = examples` valid.
  template <size_t index>
  friend decltype(auto) get(auto&& examples)
    requires std::is_same_v<std::remove_cvref_t<decltype(examples)>, TextExamples>
  {
    auto& member = std::get<index>(std::tie(examples.ids, examples.inputs, examples.targets));
    if constexpr (std::is_lvalue_reference_v<decltype(examples)>) {
      return member;
    } else {
      return std::move(member);
    }
  }
};

using Examples = std::variant<ImageExamples, TextExamples>;

}  // namespace ringtrain

template <>
struct std::tuple_size<ringtrain::TextExamples> : std::integral_constant<size_t, 3> {};

template <size_t index>
struct std::tuple_element<index, ringtrain::TextExamples>
    : std::conditional<index == 0, std::vector<int64_t>, ringtrain::TokenSequences> {};
