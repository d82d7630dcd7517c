#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "ringtrain/device/operands.h"
#include "ringtrain/io/event_file.h"
#include "ringtrain/nn/examples.h"

namespace ringtrain {

Totals& operator+=(Totals& sum, const Totals& more);

/// One line of metrics.jsonl.
struct Measurement {
  enum class Split : uint8_t { train, eval };

  Split split = Split::eval;
  int64_t step = 0;
  Totals totals;
  Scalars extras;
  std::vector<std::vector<int64_t>> confusion;  ///< Images by label, and then by prediction
  Features features;                            ///< The data set's

  /// What training minimises, label smoothing included; in an evaluation, without smoothing.
  double loss() const;
  double perplexity() const { return std::exp(totals.cross_entropy / totals.count); }
  /// The loss, the metrics and the extras.
  Scalars scalars() const;
  std::string json() const;
  /// "step 938: loss 0.0712, accuracy 97.81% on 10,000 test images"
  std::string text() const;
};

}  // namespace ringtrain
