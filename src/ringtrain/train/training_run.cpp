// Everything that happens before a run's first step. Nothing is written until the flags are
// checked.
#include "ringtrain/train/training_run.h"

#include <algorithm>

#include "ringtrain/backends/cpu/cpu_backend.h"
#include "ringtrain/checkpoint/checkpoint.h"
#include "ringtrain/checkpoint/checkpoint_folder.h"
#include "ringtrain/comm/agreement.h"
#include "ringtrain/comm/timeline/timeline.h"
#include "ringtrain/core/version.h"
#include "ringtrain/data/problems/provenance.h"
#include "ringtrain/models/registry.h"
#include "ringtrain/parallel/exchange_memory.h"
#include "ringtrain/tokenizer/find_tokenizer.h"
#include "ringtrain/train/output/run_record.h"
#include "ringtrain/train/setup/experiment.h"
#include "ringtrain/train/setup/initial_weights.h"
#include "ringtrain/train/training_loop.h"

namespace ringtrain {
namespace {

// The settings that all ranks must share, because they decide which collectives a rank calls or
// what it computes.
Facts facts_of(const TrainSettings& settings, const HParams& hparams) {
  const auto or_none = [](const auto& value) { return value ? concat(*value) : "none"; };
  Facts facts{{"the version", std::string(version())},
              {"--problem", settings.problem},
              {"--model", settings.model},
              {"--output_dir", settings.output_dir},
              {"--warm_start_from", settings.warm_start_from},
              {"--replace_head", concat(settings.replace_head)},
              {"--timeline", settings.timeline},
              {"--generate_data", concat(settings.generate_data)},
              {"--train_steps", concat(settings.train_steps)},
              {"--epochs", or_none(settings.epochs)},
              {"--random_seed", or_none(settings.random_seed)},
              {"--local_eval_frequency", concat(settings.local_eval_frequency)},
              {"--eval_steps", or_none(settings.eval_steps)},
              {"--eval_early_stopping_steps", or_none(settings.early_stopping.steps)},
              {"--log_step_count_steps", concat(settings.log_step_count_steps)},
              {"--save_checkpoints_steps", concat(settings.save_checkpoints_steps)},
              {"--background_saves", concat(settings.background_saves)}};
  facts.merge(ringtrain::facts_of(settings.device));
  for (const auto& [name, value] : hparams.values()) facts[name] = to_string(value);
  return facts;
}

/// Such a path is also a valid relative one, so the run would quietly write to a local folder.
void refuse_buckets(const TrainSettings& settings) {
  for (const Path& path : {settings.data.data_dir, settings.output_dir, settings.warm_start_from}) {
    if (!is_in_bucket(path)) continue;
    refuse(path.string(), " is in a bucket, which only a job with --cloud_mlengine can reach. ",
           "Mount the bucket with gcsfuse and give that path, or use a local folder.");
  }
}

bool must_generate_data(const TrainSettings& settings) {
  return settings.generate_data && !exists(dataset_path(settings.data.data_dir, settings.problem));
}

void generate_data(const TrainSettings& settings, Communicator& communicator, Log& log) {
  on_first_rank(communicator, "generating the data", [&] {
    if (must_generate_data(settings)) {
      keeping_alive(communicator, [&] { generate_dataset(settings.problem, settings.data, log); });
    } else {
      log.info("using ", dataset_path(settings.data.data_dir, settings.problem).string(),
               " as it is; 'ringtrain datagen' makes it again");
      warn_of_unused_flags(settings.problem, settings.data, log);
      warn_if_made_from_other_sources(settings.problem, settings.data, log);
    }
  });
}

Features with_planned_vocabulary(Features features, const TrainSettings& settings) {
  auto* text = std::get_if<TextFeatures>(&features);
  if (text == nullptr || settings.pretrained) return features;
  const auto reads = [&](const char* flag) {
    return std::ranges::count(problems().at(settings.problem).flags, flag) > 0;
  };
  if (!settings.data.tokenizer.empty() && reads("tokenizer")) {
    text->vocabulary_size = find_tokenizer(settings.data.tokenizer)->size();
  } else if (settings.data.vocab_size > 0 && reads("vocab_size")) {
    text->vocabulary_size = settings.data.vocab_size;
  }
  return features;
}

void report_unread_hparams(const HParams& hparams, Log& log) {
  for (const std::string& name : hparams.unread_overrides()) {
    log.warn("--hparams sets ", name, ", which has no effect on this run",
             name == "learning_rate"
                 ? ": only the legacy schedule reads it. Set learning_rate_constant."
                 : ".");
  }
}

}  // namespace

std::optional<Measurement> train(const TrainSettings& settings, Communicator& communicator,
                                 const StopSignals& signals, const ExternalDevices* external) {
  Log log(communicator.rank() == 0);
  const bool is_native = external == nullptr;
  const int replicas = is_native ? communicator.size() : static_cast<int>(external->hosts.size());
  HParams hparams;
  communicator.together("reading the hyperparameters", [&] {
    refuse_buckets(settings);
    hparams = resolve_hparams(settings, log);
  });
  refuse_disagreement(communicator, facts_of(settings, hparams));
  if (settings.generate_data) generate_data(settings, communicator, log);

  std::optional<Experiment> experiment;
  communicator.together("opening the data", [&] { experiment.emplace(settings, replicas, log); });
  RunState& state = experiment->state;
  refuse_disagreement(communicator, {{"the data set", state.data_fingerprint}});
  const OptimizerSettings optimizer(state.hparams);  // Reads its hyperparameters.
  report_unread_hparams(state.hparams, log);

  OpenDevice device = is_native
                          ? open_device(settings.device, communicator, log, experiment->model.get())
                          : OpenDevice{make_cpu_backend({})};
  communicator.together("sizing the model", [&] {
    const DeviceInfo& info = device.backend->info();
    MemoryCheck(settings, {state.hparams, state.features},
                {communicator.size(), communicator.local_size(), !info.host_memory},
                memory_limit_here(info, communicator.local_size()))
        .refuse_oversized_state();
  });

  OutputFolder folder(settings, communicator, log);
  const auto checkpoint = find_newest_checkpoint(settings.output_dir, communicator, log);
  communicator.together("checking the checkpoint", [&] {
    if (checkpoint) experiment->resume_from(checkpoint->state, settings, log);
  });

  std::optional<InitialWeights> initial;
  if (checkpoint) {
    experiment->model->parameters().will_load([](const Parameter&) { return true; });
  } else {
    initial.emplace(settings, *experiment, communicator, log);
  }

  Timeline timeline(settings.timeline, device.backend, communicator);
  const Batching batching = Batching::from(state.hparams, replicas, state.global_batch_size);
  Replica replica(*device.backend, std::move(experiment->model),
                  is_native ? state.precision : DType::fp32, state.seed,
                  training_memory(*device.backend, communicator, settings.device, state.features));
  const Trainer::Plan plan{batching,
                           static_cast<uint64_t>(state.seed),
                           state.step,
                           state.position,
                           state.stream_offsets,
                           settings.epochs};
  const EngineParts parts{replica, communicator,    *experiment->dataset.train,
                          state,   settings.device, plan};
  const auto engine = is_native ? make_native_engine(parts, log) : external->make_engine(parts);
  if (checkpoint) {
    restore_checkpoint(checkpoint->path, replica, engine->optimizer().state(), communicator);
    log.info("resuming from ", checkpoint->path.string());
  } else {
    initial->load(replica);
  }
  engine->upload_state();

  folder.begin_at(state.step, state.problem);
  if (initial) initial->save_frozen(replica, folder, state);
  const auto write_record = [&](bool trains) {
    // Settings that no step will use must not replace those that were used.
    if (!trains && exists(settings.output_dir / "run.json")) return;
    write_run_record(settings, trains || !checkpoint ? state : checkpoint->state,
                     replica.parameters(), device, external, communicator);
  };
  try {
    auto result =
        run_training_loop({settings, *experiment, batching, replica, *engine, folder, write_record},
                          communicator, signals, log);
    timeline.write(log);
    return result;
  } catch (const std::exception& error) {
    folder.mark_failed(message_of(error));
    throw;
  }
}

RunOutline check_training(const TrainSettings& settings) {
  refuse_buckets(settings);
  const HParams hparams = resolve_hparams(settings);
  Log silent(false);
  if (must_generate_data(settings)) {
    check_raw_files(settings.problem, settings.data);
    const Features features = stand_in_features(settings);
    const auto model = models().at(settings.model).make(hparams, features);
    check_initial_weights(settings, model->parameters());
    return {.hparams = hparams,
            .features = with_planned_vocabulary(features, settings),
            .features_are_guessed = true};
  }
  Experiment experiment(settings, 1, silent);
  RunOutline outline{experiment.state.hparams, experiment.state.features};
  if (const auto newest = newest_valid_checkpoint(settings.output_dir, silent, [] {})) {
    experiment.resume_from(newest->state, settings, silent);
    outline.global_batch_size = newest->state.global_batch_size;
  } else {
    check_initial_weights(settings, experiment.model->parameters());
  }
  return outline;
}

}  // namespace ringtrain
