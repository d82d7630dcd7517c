#pragma once

#include "ringtrain/data/dataset.h"
#include "ringtrain/train/metrics.h"
#include "ringtrain/train/setup/settings.h"
#include "ringtrain/train/trainer.h"

namespace ringtrain {

struct EvaluationPlan {
  Batching batching;
  std::optional<int64_t> max_batches;
  std::function<bool()> interrupted;
};

/// Takes each example of the split once, however long it is and however many ranks there are.
/// Gives nothing, on every rank, if `interrupted` cut any rank's part short. The step is left at 0.
std::optional<Measurement> evaluate(Replica& replica, Split& split, const Features& features,
                                    const EvaluationPlan& plan, Communicator& communicator);

/// Whatever computes an evaluation's forward passes.
struct Predictor {
  std::function<Predictions(const Examples&)> predict;
  std::function<Totals()> take_totals;  ///< Of those predictions, on all ranks together
};

std::optional<Measurement> evaluate(const Predictor& predictor, Split& split,
                                    const Features& features, const EvaluationPlan& plan,
                                    Communicator& communicator);

/// `ringtrain eval`
Measurement evaluate_checkpoint(const EvalSettings& settings, Communicator& communicator);

}  // namespace ringtrain
