#pragma once

#include "ringtrain/cli/flags.h"
#include "ringtrain/train/setup/settings.h"

/// Flags that several commands take.
namespace ringtrain {

/// --data_dir, which defaults to RINGTRAIN_DATA_DIR and is required without it.
void add_data_dir_flag(Flags& flags, Path& data_dir);
/// --output_dir, and --checkpoint_path, which outranks it. Call the result after parsing.
std::function<Path()> add_checkpoint_flags(Flags& flags);
void add_usr_dir_flag(Flags& flags, Path& usr_dir);
/// Those of `datagen` that name raw data.
void add_raw_data_flags(Flags& flags, DatagenSettings& settings);
void add_device_flags(Flags& flags, DeviceSettings& settings);
void add_allreduce_flags(Flags& flags, DeviceSettings& settings);
void add_timeline_flag(Flags& flags, Path& timeline);

/// Reads the words after `train`.
TrainSettings parse_train_flags(const Arguments& arguments);
/// --t2t_usr_dir, and a set that is a file, in a process without ranks.
void load_own_definitions(const TrainSettings& settings);

}  // namespace ringtrain
