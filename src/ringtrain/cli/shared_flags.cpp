#include "ringtrain/cli/shared_flags.h"

#include "ringtrain/comm/horovod_settings.h"
#include "ringtrain/core/environment.h"
#include "ringtrain/tpu/tpu_training.h"
#include "ringtrain/train/setup/run_hparams.h"
#include "ringtrain/usr/settings_files.h"
#include "ringtrain/usr/usr_dir.h"

namespace ringtrain {

void add_data_dir_flag(Flags& flags, Path& data_dir) {
  data_dir = environment("RINGTRAIN_DATA_DIR").value_or("");
  auto& flag =
      flags.add("data_dir", data_dir, "Folder of the data sets; RINGTRAIN_DATA_DIR also sets it");
  if (data_dir.empty()) flag.required();
}

void add_usr_dir_flag(Flags& flags, Path& usr_dir) {
  flags
      .add("t2t_usr_dir", usr_dir,
           "Folder with your own models, problems, hyperparameter sets and ranges")
      .alias("--usr_dir");
}

void add_device_flags(Flags& flags, DeviceSettings& settings, const char* default_precision) {
  flags.group("Devices and precision");
  flags.add_choice<DevicePreference>("device", settings.device,
                                     {{"auto", DevicePreference::automatic},
                                      {"cpu", DevicePreference::cpu},
                                      {"cuda", DevicePreference::cuda}},
                                     "Device to compute on; auto uses a GPU if there is one");
  flags
      .add_choice<DType>("precision", settings.precision,
                         {{"fp32", DType::fp32}, {"bf16", DType::bf16}},
                         "Data type of matmul inputs")
      .by_default(default_precision);
  flags.add("allow_tf32", settings.allow_tf32, "Let a GPU use TF32 tensor cores for fp32 matmuls");
  flags.group(distribution_group);
  settings.stall_timeout =
      HorovodSettings::from_environment().stall_timeout.value_or(settings.stall_timeout);
  flags.add("stall_timeout", settings.stall_timeout, 0,
            "Seconds to wait for a rank before aborting the job; 0 means no limit");
}

void add_strategy_flags(Flags& flags, DeviceSettings& settings) {
  flags.group(distribution_group);
  flags.add_choice<Strategy>(
      "strategy", settings.strategy,
      {{"mirrored", Strategy::mirrored},
       {"sharded", Strategy::sharded},
       {"fully_sharded", Strategy::fully_sharded},
       {"hybrid_sharded", Strategy::hybrid_sharded}},
      "With mirrored, every rank keeps everything. sharded (ZeRO-1) divides the optimizer state "
      "among the ranks, and fully_sharded (ZeRO-3, FSDP) also the weights and gradients. "
      "hybrid_sharded does that within each node");
  flags
      .add("shard_group_size", settings.shard_group_size, 1,
           "For hybrid_sharded, the number of ranks that share one copy of the model")
      .by_default("the ranks of a node");
}

void add_allreduce_flags(Flags& flags, DeviceSettings& settings) {
  flags.group(distribution_group);
  flags.add_choice<Allreduce>("allreduce", settings.allreduce, allreduce_names(),
                              "All-reduce algorithm for gradients; auto uses NCCL on GPUs");
  add_strategy_flags(flags, settings);
  flags.add_choice<std::optional<DType>>("gradient_compression", settings.compression,
                                         {{"none", std::nullopt}, {"bf16", DType::bf16}},
                                         "With bf16, gradients are sent in half as many bytes");
  settings.fusion_threshold = HorovodSettings::from_environment().fusion_threshold;
  flags
      .add("fusion_threshold", settings.fusion_threshold, 0,
           "Size in bytes of a gradient bucket, which is sent in one all-reduce")
      .by_default(settings.fusion_threshold ? concat(*settings.fusion_threshold)
                                            : "4 MiB on CPUs, 32 MiB on GPUs");
}

std::function<ModelChoice()> add_model_flags(Flags& flags) {
  const auto values = std::make_shared<std::pair<Path, ModelChoice>>();
  auto& [run, given] = *values;
  flags.group("Model");
  flags.add("output_dir", run, "Output folder of a training run; its newest checkpoint is used");
  flags.add("checkpoint_path", given.checkpoint, "Checkpoint file to use instead");
  flags.add_path_or_name("pretrained", given.pretrained,
                         "Hugging Face model to use instead: a folder, or a name in the cache");
  flags.add("download", given.download, "Fetch --pretrained from the hub if it is missing");
  return [values] {
    ModelChoice choice = values->second;
    if (choice.checkpoint.empty()) choice.checkpoint = values->first;
    if (choice.checkpoint.empty() && choice.pretrained.empty()) {
      refuse("--output_dir, --checkpoint_path or --pretrained is required.");
    }
    if (!choice.checkpoint.empty() && !choice.pretrained.empty()) {
      refuse(
          "give either --pretrained or a run. A run's folder has all the weights that it needs.");
    }
    if (choice.download && choice.pretrained.empty())
      refuse("--download has no effect without --pretrained.");
    return choice;
  };
}

void add_recompute_flag(Flags& flags, DeviceSettings& settings) {
  flags.add(
      "recompute", settings.recompute,
      "Recompute each layer's activations in the backward pass. This saves memory and costs time");
}

void add_timeline_flag(Flags& flags, Path& timeline) {
  timeline = HorovodSettings::from_environment().timeline;
  flags.add("timeline", timeline,
            "Write a trace of every rank to this file, for Perfetto or chrome://tracing");
}

namespace {

void add_run_flags(Flags& flags, TrainSettings& settings) {
  flags.group("Model and data");
  flags.add("problem", settings.problem, "Data set and task; 'ringtrain list' shows the names")
      .required();
  flags.add("model", settings.model, "Model to train; 'ringtrain list' shows the names");
  flags.add_path_or_name(
      "pretrained", settings.pretrained_name,
      "Hugging Face model to fine-tune, instead of --model: a folder, or a name in the "
      "cache. With --download it is fetched");
  flags.add("hparams_set", settings.hparams_set, "Hyperparameter set: a name or a JSON file")
      .by_default("the model's default set");
  flags.add("hparams", settings.hparams,
            "Changes to the set, as in batch_size=128,learning_rate_constant=0.01");
  add_data_dir_flag(flags, settings.data.data_dir);
  flags.add("output_dir", settings.output_dir, "Folder for checkpoints and metrics").required();
  add_usr_dir_flag(flags, settings.usr_dir);

  flags.group("Training");
  flags
      .add("train_steps", settings.train_steps, 1,
           "Total number of steps, including those before a resume")
      .by_default("250000; one epoch for languagemodel_documents");
  flags.add("epochs", settings.epochs, 1, "Total number of epochs, instead of --train_steps");
  flags
      .add("random_seed", settings.random_seed, 0,
           "Seed for initial weights, shuffling and dropout")
      .by_default("0");
  flags.add("warm_start_from", settings.warm_start_from,
            "Checkpoint or output folder to take the initial weights from");
  flags.add("replace_head", settings.replace_head,
            "With --warm_start_from, start a classifier's last layer from random weights");
  add_recompute_flag(flags, settings.device);
  flags.add("dry_run", settings.dry_run,
            "Check the flags and the data, estimate the memory per rank, and train nothing");
}

void add_output_flags(Flags& flags, TrainSettings& settings) {
  flags.group("Checkpoints and logs");
  flags
      .add("save_checkpoints_steps", settings.save_checkpoints_steps, 0,
           "Steps between checkpoints; 0 turns this off")
      .by_default("same as --local_eval_frequency");
  flags.add("save_checkpoints_secs", settings.save_checkpoints_secs, 0,
            "Maximum seconds between checkpoints; 0 turns this off");
  flags.add("keep_checkpoint_max", settings.keep_checkpoint_max, 0,
            "Number of recent checkpoints to keep, in addition to the best one; 0 keeps all");
  flags
      .add("save_retry_secs", settings.save_retry_secs, 0,
           "Seconds to keep trying if a checkpoint cannot be written, as on a full disk")
      .by_default("as long as the unsaved steps took, from 30 to 600");
  flags.add("background_saves", settings.background_saves,
            "Write checkpoints from a snapshot while training goes on, if there is memory for one");
  flags.add("log_step_count_steps", settings.log_step_count_steps, 1, "Steps between log lines");
  flags
      .add("peak_tflops", settings.peak_tflops, 0,
           "Peak TFLOP/s of one rank's device, for the MFU in the logs")
      .by_default("the data sheet's, for a known GPU");
  add_timeline_flag(flags, settings.timeline);
}

void add_evaluation_flags(Flags& flags, TrainSettings& settings, bool& evaluates) {
  flags.group("Evaluation and early stopping");
  flags.add("local_eval_frequency", settings.local_eval_frequency, 0,
            "Steps between evaluations; 0 evaluates only at the end");
  flags
      .add("eval_steps", settings.eval_steps, 1,
           "Number of batches in each evaluation but the last")
      .by_default("the whole dev set");
  flags.add_choice<bool>(
      "schedule", evaluates,
      {{"train_and_evaluate", true}, {"continuous_train_and_eval", true}, {"train", false}},
      "With train, evaluate only at the end; the other two mean the same");
  EarlyStopping& rule = settings.early_stopping;
  flags
      .add("eval_early_stopping_steps", rule.steps, 1,
           "Stop after this many steps without improvement")
      .by_default("never stop early");
  flags.add("eval_early_stopping_metric", rule.metric, "Metric that must improve");
  flags.add("eval_early_stopping_metric_delta", rule.delta, 0,
            "A change must be larger than this to count as an improvement");
  flags.add({.name = "eval_early_stopping_metric_minimize",
             .default_text = "true only for loss, perplexity, rmse and mae",
             .help = "Whether a lower value of the metric is better",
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

void check_weight_flags(TrainSettings& settings) {
  const bool is_warm = !settings.warm_start_from.empty();
  const bool is_pretrained = !settings.pretrained_name.empty();
  if (settings.model.empty() && !is_pretrained)
    refuse("--model is required, or else --pretrained.");
  if (is_warm && is_pretrained)
    refuse("--pretrained and --warm_start_from both give the initial weights; give one of them.");
  if (settings.replace_head && !is_warm)
    refuse("--replace_head has no effect without --warm_start_from.");
  // New data must have the tokens that the weights know.
  if (!settings.generate_data || !settings.data.tokenizer.empty()) return;
  if (is_pretrained) settings.data.tokenizer = settings.pretrained_name;
  if (is_warm && settings.problem == documents_problem_name)
    settings.data.tokenizer = settings.warm_start_from;
}

}  // namespace

void load_own_definitions(TrainSettings& settings) {
  load_usr_dir(settings.usr_dir);
  if (Log log; !settings.pretrained_name.empty()) {
    adopt_pretrained(settings,
                     Pretrained::find(settings.pretrained_name, settings.data.download, log));
  }
  register_if_file(settings.hparams_set);
}

TrainSettings parse_train_flags(const Arguments& arguments) {
  TrainSettings settings{.arguments = arguments};
  Flags flags("train",
              "Trains a model. Run the same command again to resume from the last checkpoint. With "
              "--hparams_range it searches for hyperparameters, as 'ringtrain tune' does.",
              "mpirun -n 2 ringtrain train --problem=image_mnist --model=mnist_cnn \\\n"
              "    --data_dir=data --output_dir=run --epochs=2");
  add_run_flags(flags, settings);
  add_device_flags(flags, settings.device, "fp32; bf16 on a TPU");
  flags.group("Devices and precision");
  flags.add("use_tpu", settings.use_tpu, "Train the transformer on a TPU, through JAX");
  flags
      .add("tpu_num_shards", settings.tpu_num_shards, 1,
           "Number of TPU devices on all hosts together; the run is refused if JAX finds another")
      .by_default("any");
  flags.group(distribution_group);
  flags.add("worker_gpu", settings.worker_gpu, {0, max_ranks_per_node},
            "Number of ranks on this node, one per GPU. Without mpirun or srun, ringtrain starts "
            "them itself. 0 means --device=cpu");
  add_allreduce_flags(flags, settings.device);
  bool evaluates = true;
  add_evaluation_flags(flags, settings, evaluates);
  add_output_flags(flags, settings);
  flags.group("Generating the data set");
  flags.add("generate_data", settings.generate_data,
            "Run datagen first if the data set is missing, with the flags below");
  add_raw_data_flags(flags, settings.data);
  flags.group("Vertex AI");
  bool on_cloud = false;  // Only for the help: train_command() handles this flag itself.
  flags.add("cloud_mlengine", on_cloud,
            "Run on Vertex AI; 'ringtrain submit --help' lists the flags for that");
  flags.add(
      "hypertune_objective", settings.hypertune_objective,
      "Metric to report to Vertex AI's hyperparameter tuning; each trial gets its own subfolder");
  flags.parse(with_text_files_joined(with_trial_values_as_hparams(arguments)));
  keep_repeated_files(settings.problem, settings.data);
  check_weight_flags(settings);
  check_tpu_flags(settings);

  if (const auto trial = environment("CLOUD_ML_TRIAL_ID");
      trial && !settings.hypertune_objective.empty()) {
    settings.output_dir /= *trial;
  }
  if (settings.epochs && flags.was_given("train_steps")) {
    refuse("--epochs and --train_steps both say when to stop; give one of them.");
  }
  if (settings.problem == documents_problem_name && !flags.was_given("train_steps")) {
    settings.epochs = settings.epochs.value_or(1);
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
  for (const auto& [name, value] : settings.data.given()) {
    if (name == "download" && !settings.pretrained_name.empty()) continue;
    if (name != "tmp_dir" && !settings.generate_data) {
      refuse("--", name, " has no effect without --generate_data. Add that, or leave it out.");
    }
  }
  return settings;
}

}  // namespace ringtrain
