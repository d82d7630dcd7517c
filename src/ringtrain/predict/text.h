#pragma once

#include "ringtrain/predict/decoding.h"
#include "ringtrain/predict/output.h"
#include "ringtrain/predict/shared_search.h"

namespace ringtrain {

/// Writes the translation or continuation of each input line. A generated problem has no
/// vocabulary.
void predict_text(const SharedSearch& search, const Tokenizer* vocabulary,
                  const DecodeSettings& settings, PredictionOutput& output, Log& log);

}  // namespace ringtrain
