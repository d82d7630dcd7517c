#include "ringtrain/models/workloads.h"

#include <algorithm>
#include <cmath>

#include "ringtrain/core/random.h"

namespace ringtrain {
namespace {

constexpr int64_t pool_size = 1 << 18;
constexpr int32_t first_word = end_token + 1;

template <class Element>
void append_window(const std::vector<Element>& pool, uint32_t bits, int64_t length,
                   std::vector<Element>& to) {
  const auto first = pool.begin() + bits % (pool_size - length);
  to.insert(to.end(), first, first + length);
}

std::vector<int32_t> uniform_tokens(int64_t words, RandomStream& random) {
  std::vector<int32_t> tokens(pool_size);
  for (int32_t& token : tokens) token = first_word + static_cast<int32_t>(random.below(words));
  return tokens;
}

/// The nth word is drawn with a probability that is proportional to 1 / n.
std::vector<int32_t> zipf_tokens(int64_t words, RandomStream& random) {
  std::vector<double> cumulative;
  double total = 0;
  for (int64_t n = 1; n <= words; ++n) cumulative.push_back(total += 1 / static_cast<double>(n));
  std::vector<int32_t> tokens(pool_size);
  for (int32_t& token : tokens) {
    const auto word = std::ranges::lower_bound(cumulative, total * random.uniform());
    token = first_word + static_cast<int32_t>(word - cumulative.begin());
  }
  return tokens;
}

}  // namespace

const Registry<Workload>& workloads() {
  static const Registry<Workload> registry = [] {
    Registry<Workload> all("workload");
    all.add("mnist_cnn", {"mnist_cnn", ImageFeatures{28, 28, 1, 10}, 64});
    all.add("transformer_small", {"transformer_small", TextFeatures{8192, true}, 32, 32});
    all.add("transformer_base", {"transformer_base", TextFeatures{32768, true}, 32, 32});
    all.add("transformer_base_ragged",
            {"transformer_base", TextFeatures{32768, true}, 0, 0, RaggedText{}});
    all.add("gpt2_124m", {"gpt2_124m", TextFeatures{50257, false}, 1, 1024, {}, 16});
    all.add("smollm2_135m", {"smollm2_135m", TextFeatures{49152, false}, 1, 1024, {}, 16});
    return all;
  }();
  return registry;
}

RandomExamples::RandomExamples(Workload workload) : workload_(std::move(workload)) {
  RandomStream random(derive_key(0, "workload"));
  if (const auto* text = std::get_if<TextFeatures>(&workload_.features)) {
    const int64_t words = text->vocabulary_size - first_word;
    tokens_ = workload_.ragged ? zipf_tokens(words, random) : uniform_tokens(words, random);
  } else {
    pixels_.resize(pool_size);
    for (uint8_t& pixel : pixels_) pixel = static_cast<uint8_t>(random.bits());
  }
}

int32_t RandomExamples::items_in(int64_t id) const {
  if (!workload_.ragged) return static_cast<int32_t>(workload_.item_multiple());
  const RaggedText& text = *workload_.ragged;
  const double sigma = text.log_deviation;
  const double normal = RandomStream(/*key=*/1, id).normal();
  const double length = text.mean_length * std::exp(sigma * normal - sigma * sigma / 2);
  return static_cast<int32_t>(std::clamp<double>(std::round(length), 1, text.max_length));
}

int64_t RandomExamples::items_in(std::span<const int64_t> ids) const {
  int64_t items = 0;
  for (const int64_t id : ids) items += items_in(id);
  return items;
}

std::vector<int64_t> RandomExamples::batch_from(int64_t first) const {
  std::vector<int64_t> ids;
  int64_t room = workload_.items_per_rank();
  for (int64_t id = first;; ++id) {
    room -= items_in(id);
    if (room < 0 && !ids.empty()) return ids;
    ids.push_back(id);
  }
}

Examples RandomExamples::read(std::span<const int64_t> ids) const {
  if (const auto* image = std::get_if<ImageFeatures>(&workload_.features)) {
    ImageExamples examples{.features = *image, .ids = {ids.begin(), ids.end()}};
    for (const int64_t id : ids) {
      const auto bits = philox(0, id, 0);
      append_window(pixels_, bits[0], image->height * image->width * image->channels,
                    examples.pixels);
      examples.labels.push_back(static_cast<int32_t>(bits[1] % image->classes));
    }
    return examples;
  }
  TextExamples examples{.ids = {ids.begin(), ids.end()}};
  for (const int64_t id : ids) {
    const int32_t length = items_in(id);
    const auto append_sequence = [&](uint32_t bits, TokenSequences& to) {
      append_window(tokens_, bits, length, to.tokens);
      to.offsets.push_back(static_cast<int32_t>(to.tokens.size()));
    };
    const auto bits = philox(0, id, 0);
    if (std::get<TextFeatures>(workload_.features).has_inputs) {
      append_sequence(bits[0], examples.inputs);
    }
    append_sequence(bits[1], examples.targets);
  }
  return examples;
}

}  // namespace ringtrain
