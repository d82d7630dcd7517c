#pragma once

#include "ringtrain/cli/flags.h"
#include "ringtrain/data/problems/datagen_settings.h"

/// Flags that describe a user's raw files.
namespace ringtrain {

void add_encoding_flag(Flags& flags, std::string& encoding);
/// --images_name and --image_shape
void add_image_array_flags(Flags& flags, ArraySelection& selection);
/// Turns `--train_text a b`, as a shell expands a pattern, into `--train_text=a,b`.
Arguments with_text_files_joined(const Arguments& arguments);
/// All of `datagen`'s. Those for text and for images go in groups of their own.
void add_raw_data_flags(Flags& flags, DatagenSettings& settings);

}  // namespace ringtrain
