#pragma once

#include "ringtrain/decode/beam.h"
#include "ringtrain/nn/replica.h"

namespace ringtrain {

/// An input to translate, or a prompt for a language model to continue. It has no end token. For a
/// model of documents it is all that the model sees, and so cannot be empty.
struct Request {
  int64_t number = 0;  ///< Selects the random stream, so that samples do not depend on the batch
  std::vector<int32_t> tokens;
};

/// The most tokens that a prompt may have, so that the model can add one.
int64_t max_prompt_tokens(const Model& model, const TextFeatures& features);

/// Beam::finished() for each request of one batch. A language model's output includes its prompt.
std::vector<std::vector<Hypothesis>> search(Replica& replica, const TextFeatures& features,
                                            std::span<const Request> requests,
                                            const SearchSettings& settings,
                                            const std::function<void()>& after_step = {});

}  // namespace ringtrain
