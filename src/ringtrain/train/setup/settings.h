#pragma once

#include <optional>

#include "ringtrain/checkpoint/hugging_face/pretrained.h"
#include "ringtrain/checkpoint/trained_model.h"
#include "ringtrain/core/process.h"
#include "ringtrain/data/problems/problems.h"
#include "ringtrain/parallel/device_settings.h"
#include "ringtrain/train/early_stopping.h"

/// What the user asked for. The flags of the same names are described in cli/shared_flags.cpp.
namespace ringtrain {

inline bool is_in_bucket(const Path& path) { return path.string().starts_with("gs://"); }

struct TrainSettings {
  Arguments arguments;  ///< The flags as they were written
  Path usr_dir;
  std::string problem;
  std::string model;
  std::string hparams_set;
  std::vector<std::string> hparams;
  DatagenSettings data;
  bool generate_data = false;
  Path output_dir;
  Path warm_start_from;
  bool replace_head = false;
  std::string pretrained_name;
  std::optional<Pretrained> pretrained;  ///< See adopt_pretrained()
  double peak_tflops = 0;
  Path timeline;
  std::string hypertune_objective;
  int64_t train_steps = 250000;
  std::optional<int64_t> epochs;
  std::optional<int64_t> random_seed;
  std::optional<int64_t> worker_gpu;
  bool use_tpu = false;
  std::optional<int64_t> tpu_num_shards;
  DeviceSettings device;
  int64_t local_eval_frequency = 1000;
  std::optional<int64_t> eval_steps;
  EarlyStopping early_stopping;
  int64_t log_step_count_steps = 100;
  int64_t save_checkpoints_steps = 0;
  double save_checkpoints_secs = 1800;
  int64_t keep_checkpoint_max = 20;
  std::optional<int64_t> save_retry_secs;
  bool background_saves = true;
  bool dry_run = false;
};

struct EvalSettings {
  ModelChoice model;
  std::string problem;
  std::vector<std::string> hparams;
  Path data_dir;
  std::optional<int64_t> eval_steps;
  DeviceSettings device;
};

}  // namespace ringtrain
