#include "ringtrain/decode/search.h"

#include "ringtrain/device/ops/op.h"
#include "ringtrain/device/transfer.h"

namespace ringtrain {
namespace {

/// Copies logits to the host. The device also computes each row's cross-entropy for token 0, and
/// adding that token's logit to it gives the row's log-sum-exp.
class LogitsReader {
 public:
  LogitsReader(Backend& backend, int64_t classes) : backend_(backend), classes_(classes) {}

  /// The result is valid until the next call.
  std::vector<NextToken> read(const Tensor& logits, int64_t count) {
    const int64_t columns = logits.columns();
    const Tensor used = logits.slice(0, {count, columns});
    const Tensor found = backend_.allocate(DType::fp32, {count * (columns + 3)});
    backend_.convert(used, 1, {found.slice(0, used.shape())});
    backend_.run(ops::SoftmaxCrossEntropy{.logits = used,
                                          .labels = zeros(backend_, DType::int32, {count}),
                                          .classes = classes_,
                                          .scores = found.slice(used.elements(), {count, 3})});
    const float* values = on_host(found);
    const auto* scores = reinterpret_cast<const ops::RowScore*>(values + used.elements());
    std::vector<NextToken> predictions(count);
    for (int64_t row = 0; row < count; ++row) {
      const std::span own(values + row * columns, classes_);
      predictions[row] = {own, double{own[0]} + scores[row].cross_entropy};
    }
    return predictions;
  }

 private:
  const float* on_host(const Tensor& values) {
    if (backend_.info().host_memory) return (held_ = values).data<float>();
    if (held_.elements() < values.elements())
      held_ = backend_.allocate_pinned(DType::fp32, values.shape());
    backend_.copy(values, held_.slice(0, values.shape()), Stream::compute);
    synchronize(backend_);
    return held_.data<float>();
  }

  Backend& backend_;
  int64_t classes_;
  Tensor held_;
};

/// What the model computes before the first step: the input, or all but the last token of a prompt.
TokenSequences inputs_of(std::span<const Request> requests, const TextFeatures& features,
                         const SpecialTokens& special) {
  TokenSequences inputs;
  for (const Request& request : requests) {
    if (!features.has_inputs && !features.has_documents) inputs.tokens.push_back(special.start);
    inputs.tokens.insert(inputs.tokens.end(), request.tokens.begin(), request.tokens.end());
    features.has_inputs ? inputs.tokens.push_back(special.end) : inputs.tokens.pop_back();
    inputs.offsets.push_back(static_cast<int32_t>(inputs.tokens.size()));
  }
  return inputs;
}

}  // namespace

int64_t max_prompt_tokens(const Model& model, const TextFeatures& features) {
  if (model.max_positions() == 0) return INT32_MAX;
  return model.max_positions() - (features.has_documents ? 0 : 1);
}

std::vector<std::vector<Hypothesis>> search(Replica& replica, const TextFeatures& features,
                                            std::span<const Request> requests,
                                            const SearchSettings& settings,
                                            const std::function<void()>& after_step) {
  const bool prefills = replica.model().prefills();
  const auto decoder = replica.start_decoding(features.has_inputs || prefills
                                                  ? inputs_of(requests, features, settings.special)
                                                  : TokenSequences());
  std::vector<Beam> beams;
  for (const auto& [number, tokens] : requests) {
    const std::vector<int32_t> prompt = features.has_inputs ? std::vector<int32_t>() : tokens;
    const int64_t max_tokens = std::min(std::ssize(tokens) + settings.extra_length,
                                        max_prompt_tokens(replica.model(), features) + 1);
    const size_t given = prefills ? prompt.size() : static_cast<size_t>(features.has_documents);
    beams.emplace_back(settings, prompt, max_tokens, static_cast<int32_t>(beams.size()), number,
                       given);
  }

  LogitsReader reader(replica.backend(), features.vocabulary_size);
  for (;;) {
    std::vector<int32_t> parents;
    std::vector<int32_t> tokens;
    for (const Beam& beam : beams) {
      for (const Hypothesis& hypothesis : beam.alive()) {
        parents.push_back(hypothesis.row);
        tokens.push_back(hypothesis.tokens.empty() ? settings.special.start
                                                   : hypothesis.tokens.back());
      }
    }
    if (parents.empty()) break;
    const auto predictions = reader.read(decoder->extend(parents, tokens), std::ssize(parents));
    int32_t row = 0;
    for (Beam& beam : beams) {
      const auto count = static_cast<int32_t>(beam.alive().size());
      if (count > 0) beam.advance(std::span(predictions).subspan(row, count), row);
      row += count;
    }
    if (after_step) after_step();
  }
  std::vector<std::vector<Hypothesis>> outputs;
  outputs.reserve(beams.size());
  for (const Beam& beam : beams) outputs.push_back(beam.finished());
  return outputs;
}

}  // namespace ringtrain
