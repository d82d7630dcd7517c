#pragma once

#include "ringtrain/cli/data_flags.h"
#include "ringtrain/cli/flags.h"
#include "ringtrain/train/setup/settings.h"

/// Flags that several commands take.
namespace ringtrain {

/// The heading in the help for flags about ranks and their communication.
constexpr const char* distribution_group = "Ranks and communication";

// Limits on counts that cost memory or processes. docs/limits.md lists them.
constexpr int64_t max_nodes = 1'000'000;
constexpr int64_t max_ranks_per_node = 4096;
constexpr int64_t max_timed_steps = 100'000'000;

/// --data_dir, which defaults to RINGTRAIN_DATA_DIR and is required without it.
void add_data_dir_flag(Flags& flags, Path& data_dir);
/// --output_dir, --checkpoint_path, which takes precedence, and --pretrained with --download. Call
/// the result after parsing.
std::function<ModelChoice()> add_model_flags(Flags& flags);
void add_usr_dir_flag(Flags& flags, Path& usr_dir);
/// These three put their flags in groups of their own.
void add_device_flags(Flags& flags, DeviceSettings& settings,
                      const char* default_precision = "fp32");
void add_strategy_flags(Flags& flags, DeviceSettings& settings);
/// These include the strategy's.
void add_allreduce_flags(Flags& flags, DeviceSettings& settings);
void add_recompute_flag(Flags& flags, DeviceSettings& settings);
void add_timeline_flag(Flags& flags, Path& timeline);

/// Reads the words after `train`.
TrainSettings parse_train_flags(const Arguments& arguments);
/// Loads --t2t_usr_dir, --hparams_set if that is a file, and the settings of --pretrained, in a
/// process that is not a rank.
void load_own_definitions(TrainSettings& settings);

}  // namespace ringtrain
