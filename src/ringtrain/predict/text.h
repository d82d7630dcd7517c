#pragma once

#include "ringtrain/decode/search_settings.h"
#include "ringtrain/nn/replica.h"
#include "ringtrain/predict/decoding.h"
#include "ringtrain/predict/output.h"

namespace ringtrain {

/// Writes the translation or continuation of each input line. The ranks share the lines.
void predict_text(Replica& replica, const FoundCheckpoint& checkpoint, const SearchSettings& search,
                  const DecodeSettings& settings, PredictionOutput& output,
                  Communicator& communicator, Log& log);

}  // namespace ringtrain
