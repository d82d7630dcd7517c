#pragma once

#include "ringtrain/predict/decoding.h"
#include "ringtrain/predict/output.h"
#include "ringtrain/predict/shared_search.h"

namespace ringtrain {

/// Continues each prompt, or answers each chat, with a model of documents.
void complete_prompts(const SharedSearch& search, const Tokenizer& tokenizer,
                      const DecodeSettings& settings, PredictionOutput& output, Log& log);

}  // namespace ringtrain
