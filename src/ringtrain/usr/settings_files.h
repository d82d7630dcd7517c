#pragma once

#include <span>

#include "ringtrain/core/files.h"

/// Hyperparameter sets and ranges that are JSON files. docs/own-models.md gives the format.
namespace ringtrain {

/// Registers each file under its name without ".json". A set may build on any other set.
void register_settings_files(std::span<const Path> files);

/// If a set's or a range's name is the path of a JSON file, registers that file under it.
void register_if_file(const std::string& name);

}  // namespace ringtrain
