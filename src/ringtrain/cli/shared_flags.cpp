#include "ringtrain/cli/shared_flags.h"

#include "ringtrain/comm/horovod_settings.h"
#include "ringtrain/core/environment.h"
#include "ringtrain/usr/settings_files.h"
#include "ringtrain/usr/usr_dir.h"

namespace ringtrain {

void add_data_dir_flag(Flags& flags, Path& data_dir) {
  data_dir = environment("RINGTRAIN_DATA_DIR").value_or("");
  auto& flag =
      flags.add("data_dir", data_dir, "The folder of data sets; or set RINGTRAIN_DATA_DIR");
  if (data_dir.empty()) flag.required();
}

void add_usr_dir_flag(Flags& flags, Path& usr_dir) {
  flags.add("t2t_usr_dir", usr_dir, "A folder of your own models, problems, sets and ranges")
      .alias("--usr_dir");
}

void add_raw_data_flags(Flags& flags, DatagenSettings& settings) {
  flags.add("tmp_dir", settings.tmp_dir, "The folder of raw files");
  flags.add("download", settings.download, "Fetch raw files that are missing");
  flags.add("mirror", settings.mirror, "The URL of a folder to fetch them from");
  flags.add("vocab_size", settings.vocab_size, 1,
            "Subwords in the vocabulary (8192, or as the problem's name says)");
  flags.add("train_source", settings.train_source, "translate_text: one sentence a line");
  flags.add("train_target", settings.train_target, "translate_text: their translations");
  flags.add("dev_source", settings.dev_source, "translate_text: sentences to evaluate on");
  flags.add("dev_target", settings.dev_target, "translate_text: their translations");
  flags.add("train_text", settings.train_text, "languagemodel_text: the corpus");
  flags.add("dev_text", settings.dev_text, "languagemodel_text: text to evaluate on");
  flags.add("train_images", settings.train_images, "image_hdf5: a file of images and labels");
  flags.add("dev_images", settings.dev_images, "image_hdf5: another, to evaluate on");
}

void add_device_flags(Flags& flags, DeviceSettings& settings) {
  flags.add_choice<DevicePreference>("device", settings.device,
                                     {{"auto", DevicePreference::automatic},
                                      {"cpu", DevicePreference::cpu},
                                      {"cuda", DevicePreference::cuda}},
                                     "auto takes a GPU if there is one");
  flags.add_choice<DType>("precision", settings.precision,
                          {{"fp32", DType::fp32}, {"bf16", DType::bf16}},
                          "Of the inputs to matrix products; weights stay fp32");
  flags.add("allow_tf32", settings.allow_tf32, "Let a GPU round fp32 products to TF32");
  settings.stall_timeout =
      HorovodSettings::from_environment().stall_timeout.value_or(settings.stall_timeout);
  flags.add("stall_timeout", settings.stall_timeout, 0,
            "Seconds to wait for a rank before ending the job; 0 for ever");
}

void add_allreduce_flags(Flags& flags, DeviceSettings& settings) {
  flags.add_choice<Allreduce>("allreduce", settings.allreduce, allreduce_names(),
                              "How gradients are summed over ranks");
  flags.add_choice<Strategy>("strategy", settings.strategy,
                             {{"mirrored", Strategy::mirrored}, {"sharded", Strategy::sharded}},
                             "Whether each rank updates all of the weights, or a part");
  flags.add_choice<std::optional<DType>>("gradient_compression", settings.compression,
                                         {{"none", std::nullopt}, {"bf16", DType::bf16}},
                                         "bf16 halves the gradients that ranks send");
  settings.fusion_threshold = HorovodSettings::from_environment().fusion_threshold;
  flags.add("fusion_threshold", settings.fusion_threshold, 0,
            "Bytes of gradients in one all-reduce (4 MiB on CPUs, 32 MiB on GPUs)");
}

std::function<Path()> add_checkpoint_flags(Flags& flags) {
  const auto paths = std::make_shared<std::pair<Path, Path>>();
  flags.add("output_dir", paths->first, "The run's folder, for its newest checkpoint");
  flags.add("checkpoint_path", paths->second, "One checkpoint, in place of that");
  return [paths] {
    const auto& [run, checkpoint] = *paths;
    if (run.empty() && checkpoint.empty()) refuse("--output_dir or --checkpoint_path is required.");
    return checkpoint.empty() ? run : checkpoint;
  };
}

void add_timeline_flag(Flags& flags, Path& timeline) {
  timeline = HorovodSettings::from_environment().timeline;
  flags.add("timeline", timeline, "Write a trace of every rank, for Perfetto or chrome://tracing");
}

namespace {

void add_evaluation_flags(Flags& flags, TrainSettings& settings) {
  flags.add("local_eval_frequency", settings.local_eval_frequency, 0,
            "Steps between evaluations; 0 for one at the end only");
  flags.add("eval_steps", settings.eval_steps, 1, "Batches in each evaluation but the last (all)");
  EarlyStopping& rule = settings.early_stopping;
  flags.add("eval_early_stopping_steps", rule.steps, 1,
            "Stop after so many steps without improvement");
  flags.add("eval_early_stopping_metric", rule.metric, "What must improve");
  flags.add("eval_early_stopping_metric_delta", rule.delta, 0, "By more than this");
  flags.add({.name = "eval_early_stopping_metric_minimize",
             .help = "Whether less is better (only of the loss)",
             .assign =
                 [&](const std::string& text) {
                   rule.minimize = parse_boolean(text);
                   if (!rule.minimize)
                     refuse("--eval_early_stopping_metric_minimize takes true or false, not '",
                            text, "'.");
                 },
             .is_boolean = true});
}

/// Vertex AI gives a trial each value as --hp_NAME=VALUE.
Arguments with_trial_values_as_hparams(Arguments arguments) {
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    if (!word->starts_with("--hp_")) continue;
    const bool in_two_words = word->find('=') == std::string::npos && word + 1 != arguments.end();
    *word = concat("--hparams=", word->substr(5), in_two_words ? "=" + word[1] : "");
    if (in_two_words) word[1] = "--hparams=";
  }
  return arguments;
}

void check_early_stopping(const Flags& flags, TrainSettings& settings) {
  EarlyStopping& rule = settings.early_stopping;
  rule.metric = metric_of_tag(rule.metric);
  for (const std::string ending : {"", "_delta", "_minimize"}) {
    if (!rule.steps && flags.was_given("eval_early_stopping_metric" + ending)) {
      refuse("--eval_early_stopping_metric", ending,
             " has no effect without --eval_early_stopping_steps.");
    }
  }
  if (rule.steps && settings.local_eval_frequency == 0)
    refuse("early stopping needs evaluations. Give --local_eval_frequency.");
}

}  // namespace

void load_own_definitions(const TrainSettings& settings) {
  load_usr_dir(settings.usr_dir);
  register_if_file(settings.hparams_set);
}

TrainSettings parse_train_flags(const Arguments& arguments) {
  TrainSettings settings{.arguments = arguments};
  Flags flags("train",
              "Trains a model. The same command again resumes from the last checkpoint.\n"
              "With --hparams_range it is 'tune', and with --cloud_mlengine 'submit'.",
              "mpirun -n 2 ringtrain train --problem=image_mnist --model=mnist_cnn \\\n"
              "    --data_dir=data --output_dir=run --epochs=2");
  flags.add("problem", settings.problem, "See 'ringtrain list'").required();
  flags.add("model", settings.model, "See 'ringtrain list'").required();
  flags.add("hparams_set", settings.hparams_set,
            "A name or a JSON file; by default, the model's own");
  flags.add("hparams", settings.hparams, "Changes to the set: name=value,name=value");
  add_data_dir_flag(flags, settings.data.data_dir);
  flags.add("output_dir", settings.output_dir, "For checkpoints and metrics").required();
  flags.add("train_steps", settings.train_steps, 1, "Counted from the run's start");
  flags.add("epochs", settings.epochs, 1, "Passes over the data, in place of --train_steps");
  flags.add("random_seed", settings.random_seed, 0, "For weights, shuffling and dropout (0)");
  flags.add("warm_start_from", settings.warm_start_from,
            "A checkpoint or an output folder whose weights start a new run");
  flags.add("worker_gpu", settings.worker_gpu, 0,
            "Ranks on this node, one per GPU; without a launcher they are started for you");
  add_device_flags(flags, settings.device);
  add_allreduce_flags(flags, settings.device);
  add_evaluation_flags(flags, settings);
  bool evaluates = true;
  flags.add_choice<bool>(
      "schedule", evaluates,
      {{"train_and_evaluate", true}, {"continuous_train_and_eval", true}, {"train", false}},
      "train leaves out all evaluations but the last");
  flags.add("log_step_count_steps", settings.log_step_count_steps, 1, "Steps between log lines");
  flags.add("save_checkpoints_steps", settings.save_checkpoints_steps, 0,
            "Steps between checkpoints (as between evaluations); 0 for none by steps");
  flags.add("save_checkpoints_secs", settings.save_checkpoints_secs, 0,
            "The most seconds between checkpoints; 0 for none by time");
  flags.add("keep_checkpoint_max", settings.keep_checkpoint_max, 0,
            "The newest checkpoints to keep, beside the best; 0 for all");
  add_timeline_flag(flags, settings.timeline);
  flags.add("generate_data", settings.generate_data,
            "Run datagen first, if the data set is missing");
  add_raw_data_flags(flags, settings.data);
  add_usr_dir_flag(flags, settings.usr_dir);
  bool on_cloud = false;  // When true, the flags never come here.
  flags.add("cloud_mlengine", on_cloud, "Run on Vertex AI, as 'submit' does");
  flags.add("hypertune_objective", settings.hypertune_objective,
            "A tag to report to Vertex AI; each of its trials gets a folder of its own");
  flags.parse(with_trial_values_as_hparams(arguments));

  if (const auto trial = environment("CLOUD_ML_TRIAL_ID");
      trial && !settings.hypertune_objective.empty()) {
    settings.output_dir /= *trial;
  }
  if (settings.epochs && flags.was_given("train_steps")) {
    refuse("--epochs and --train_steps both say when to stop; give one of them.");
  }
  if (!flags.was_given("save_checkpoints_steps")) {
    settings.save_checkpoints_steps = settings.local_eval_frequency;
  }
  if (!evaluates) settings.local_eval_frequency = 0;
  check_early_stopping(flags, settings);
  if (settings.worker_gpu == 0) {
    if (settings.device.device == DevicePreference::cuda) {
      refuse("--worker_gpu=0 asks for no GPU, but --device=cuda for one; give one of them.");
    }
    settings.device.device = DevicePreference::cpu;
  }
  for (const char* name :
       {"download", "mirror", "vocab_size", "train_source", "train_target", "dev_source",
        "dev_target", "train_text", "dev_text", "train_images", "dev_images"}) {
    if (flags.was_given(name) && !settings.generate_data) {
      refuse("--", name, " has no effect without --generate_data. Add that, or leave it out.");
    }
  }
  return settings;
}

}  // namespace ringtrain
