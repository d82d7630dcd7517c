#include "ringtrain/train/evaluation.h"

#include <algorithm>
#include <future>
#include <utility>

#include "ringtrain/checkpoint/trained_model.h"
#include "ringtrain/comm/agreement.h"
#include "ringtrain/core/foreign_hparams.h"
#include "ringtrain/core/integers.h"
#include "ringtrain/data/equal_parts.h"
#include "ringtrain/data/prefetch_thread.h"
#include "ringtrain/models/registry.h"
#include "ringtrain/train/prediction_counts.h"
#include "ringtrain/train/setup/experiment.h"

namespace ringtrain {
namespace {

/// Only the way in which the data is cut and batched may differ from the stored model's.
void apply_eval_hparams(HParams& hparams, const std::vector<std::string>& flags) {
  const HParams::Values stored = hparams.values();
  hparams.apply_overrides(join(flags, ","));
  for (const auto& [name, value] : stored) {
    if (hparams.values().at(name) == value ||
        matches_any(name, "sequence_length attend_across_documents batch_size"))
      continue;
    refuse("eval cannot change ", name,
           ". It takes sequence_length, attend_across_documents and batch_size.");
  }
  if (hparams.was_overridden("sequence_length")) fit_default_lengths(hparams);
}

Dataset open_matching_dataset(const FoundCheckpoint& found, const EvalSettings& settings) {
  const RunState& state = found.state;
  const Path data_dir = settings.data_dir.empty() ? state.data_dir : settings.data_dir;
  const std::string& problem = settings.problem.empty() ? state.problem : settings.problem;
  if (data_dir.empty()) refuse("--pretrained needs the --data_dir to evaluate on.");
  Dataset dataset = open_dataset(data_dir, problem, Windows::from(state.hparams));
  const auto* text = std::get_if<TextFeatures>(&dataset.features);
  const auto* known = std::get_if<TextFeatures>(&state.features);
  if (text != nullptr && known != nullptr && text->has_inputs == known->has_inputs) {
    const std::string& pretrained = settings.model.pretrained;
    check_tokenizer(dataset, read_vocabulary(found),
                    pretrained.empty() ? found.path.string() : pretrained);
    if (text->vocabulary_size <= known->vocabulary_size) return dataset;
  }
  if (dataset.features == state.features) return dataset;
  refuse(dataset_path(data_dir, problem).string(),
         " has another vocabulary or image shape, or other targets, ",
         "than the model was trained on. Give the --data_dir that training used.");
}

/// How many examples, from the split's start, the evaluation takes.
int64_t examples_to_evaluate(Split& split, const EvaluationPlan& plan) {
  if (!plan.max_batches) return split.size();
  BatchPlan batches(split, {.global_batch_size = plan.batching.total});
  for (int64_t done = 0; done < *plan.max_batches; ++done) {
    batches.next();
    if (batches.position().epoch > 0) return split.size();
  }
  return batches.position().offset;
}

/// The ids of each of this rank's micro-batches. A rank takes runs of consecutive examples, so that
/// it reads only its own blocks. It takes several, because lengths may depend on the place.
std::vector<std::vector<int64_t>> plan_micro_batches(Split& split, const EvaluationPlan& plan,
                                                     const Communicator& communicator) {
  if (split.size() == 0) refuse("the data set has no examples.");
  const int64_t examples = examples_to_evaluate(split, plan);
  const int64_t ranks = communicator.size();
  const int64_t runs =
      ranks * std::clamp<int64_t>(examples / ranks / split.block_size() / 4, 1, 16);
  const int64_t budget = divide_up(plan.batching.total, ranks * plan.batching.micro_batches);
  const int64_t sizes_per_read = std::max<int64_t>(split.block_size(), 1024);
  std::vector<std::vector<int64_t>> micro_batches;
  int64_t room = 0;
  for (int64_t run = communicator.rank(); run < runs; run += ranks) {
    const int64_t end = start_of_part(run + 1, examples, runs);
    for (int64_t id = start_of_part(run, examples, runs); id < end;) {
      for (const ExampleSize size : split.sizes(id, std::min(sizes_per_read, end - id))) {
        if (micro_batches.empty() || size.targets > room) {
          micro_batches.emplace_back();
          room = budget;
        }
        room -= size.targets;
        micro_batches.back().push_back(id++);
      }
    }
  }
  return micro_batches;
}

}  // namespace

std::optional<Measurement> evaluate(Replica& replica, Split& split, const Features& features,
                                    const EvaluationPlan& plan, Communicator& communicator) {
  const ProfilerRange range(replica.backend(), "evaluation");
  RunningTotals totals(replica.backend());
  const Predictor predictor{
      [&](const Examples& examples) { return replica.predict(examples, totals); },
      [&] { return gather_totals(totals, communicator, "the evaluation"); }};
  return evaluate(predictor, split, features, plan, communicator);
}

std::optional<Measurement> evaluate(const Predictor& predictor, Split& split,
                                    const Features& features, const EvaluationPlan& plan,
                                    Communicator& communicator) {
  std::vector<std::vector<int64_t>> own = plan_micro_batches(split, plan, communicator);
  // Every rank calls predict() equally often, because a sharded model communicates in it.
  int64_t count = std::ssize(own);
  communicator.allreduce({&count, 1}, Reduction::max, "the evaluation");
  own.resize(count + 1);

  PrefetchThread thread;
  const auto prefetch = [&](int64_t index) {
    return thread.submit([&split, &ids = own[index]] { return split.read(ids); });
  };
  PredictionCounts predictions(features);
  std::future<Examples> next = prefetch(0);
  for (int64_t index = 0; index < count; ++index) {
    if (plan.interrupted && index % plan.batching.micro_batches == 0) {
      int64_t ranks_interrupted = plan.interrupted() ? 1 : 0;
      communicator.allreduce({&ranks_interrupted, 1}, "the evaluation");
      if (ranks_interrupted > 0) return std::nullopt;
    }
    const Examples examples = std::exchange(next, prefetch(index + 1)).get();
    predictions.add(examples, predictor.predict(examples));
    communicator.keep_alive();
  }
  Measurement result{.totals = predictor.take_totals(), .features = features};
  predictions.report_in(result, communicator);
  return result;
}

Measurement evaluate_checkpoint(const EvalSettings& settings, Communicator& communicator) {
  Log log(communicator.rank() == 0);
  FoundCheckpoint checkpoint = find_trained_model(settings.model, communicator, log);
  const RunState& state = checkpoint.state;
  Dataset dataset;
  communicator.together("opening the data", [&] {
    apply_eval_hparams(checkpoint.state.hparams, settings.hparams);
    dataset = open_matching_dataset(checkpoint, settings);
  });
  refuse_disagreement(communicator, {{"the data set", dataset.fingerprint}});

  TrainedModel model(checkpoint, settings.device, communicator, log);
  communicator.together("checking the data",
                        [&] { check_lengths(*dataset.dev, "dev", model.replica->model(), log); });
  // Any batch size gives the same sums. Passes of batch_size suit any number of ranks.
  const Batching batching = Batching::from(
      training_hparams().define(state.hparams.values()).define({{"global_batch_size", 0}}),
      communicator.size(),
      settings.eval_steps ? std::optional(state.global_batch_size) : std::nullopt);
  Measurement result = *evaluate(*model.replica, *dataset.dev, dataset.features,
                                 {batching, settings.eval_steps}, communicator);
  result.step = state.step;
  return result;
}

}  // namespace ringtrain
