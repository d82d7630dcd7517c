#include "ringtrain/train/evaluation.h"

#include "ringtrain/checkpoint/trained_model.h"
#include "ringtrain/comm/agreement.h"
#include "ringtrain/io/checksum.h"
#include "ringtrain/models/registry.h"
#include "ringtrain/train/prediction_counts.h"

namespace ringtrain {
namespace {

Dataset open_matching_dataset(const RunState& state, const Path& data_dir) {
  Dataset dataset = open_dataset(data_dir, state.problem);
  if (dataset.features != state.features ||
      hexadecimal(checksum(dataset.vocabulary)) != state.vocabulary_fingerprint) {
    refuse(dataset_path(data_dir, state.problem).string(),
           " has another vocabulary or image shape, or other targets, ",
           "than the model was trained on. Give the --data_dir that training used.");
  }
  return dataset;
}

}  // namespace

std::optional<Measurement> evaluate(Replica& replica, Split& split, const Features& features,
                                    const EvaluationPlan& plan, Communicator& communicator) {
  const ProfilerRange range(replica.backend(), "evaluation");
  BatchPlan batches(split, {.global_batch_size = plan.batching.total});
  RunningTotals totals(replica.backend());
  PredictionCounts predictions(features);
  for (int64_t done = 0; batches.position().epoch == 0 && done != plan.max_batches; ++done) {
    if (plan.interrupted) {
      int64_t ranks_interrupted = plan.interrupted() ? 1 : 0;
      communicator.allreduce({&ranks_interrupted, 1}, "the evaluation");
      if (ranks_interrupted > 0) return std::nullopt;
    }
    const GlobalBatch batch = batches.next();
    for (int64_t pass = 0; pass < plan.batching.micro_batches; ++pass) {
      const Examples examples =
          read_share(split, batch, communicator, pass, plan.batching.micro_batches);
      predictions.add(examples, replica.predict(examples, totals));
      communicator.keep_alive();
    }
  }
  Measurement result{.totals = gather_totals(totals, communicator, "the evaluation"),
                     .target_kind = target_kind_of(features)};
  predictions.report_in(result, communicator);
  return result;
}

Measurement evaluate_checkpoint(const EvalSettings& settings, Communicator& communicator) {
  Log log(communicator.rank() == 0);
  const FoundCheckpoint checkpoint = find_checkpoint(settings.checkpoint, communicator, log);
  const RunState& state = checkpoint.state;
  Dataset dataset;
  communicator.together("opening the data", [&] {
    dataset = open_matching_dataset(state,
                                    settings.data_dir.empty() ? state.data_dir : settings.data_dir);
  });
  refuse_disagreement(communicator, {{"the data set", dataset.fingerprint}});

  TrainedModel model(checkpoint, settings.device, communicator, log);
  // Any batch size gives the same sums. Passes of batch_size suit any number of ranks.
  const Batching batching = Batching::from(
      training_hparams().define(state.hparams.values()).define({{"global_batch_size", 0}}),
      communicator.size(),
      settings.eval_steps ? std::optional(state.global_batch_size) : std::nullopt);
  Measurement result = *evaluate(*model.replica, *dataset.dev, state.features,
                                 {batching, settings.eval_steps}, communicator);
  result.step = state.step;
  return result;
}

}  // namespace ringtrain
