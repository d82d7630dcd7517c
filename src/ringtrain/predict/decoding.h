#pragma once

#include "ringtrain/checkpoint/checkpoint_folder.h"
#include "ringtrain/data/problems/datagen_settings.h"
#include "ringtrain/parallel/device_settings.h"

namespace ringtrain {

struct DecodeSettings {
  Path from_file;  ///< Empty for standard input
  Path to_file;    ///< Empty for standard output
  std::vector<std::string> hparams;
  bool interactive = false;
  int64_t random_seed = 0;
  DeviceSettings device;
  std::string encoding;  ///< The encoding of input that is not Unicode
  ArraySelection arrays;
};

/// `ringtrain decode`: writes one line of output for each line of text, or for each image.
void decode(const FoundCheckpoint& checkpoint, const DecodeSettings& settings,
            Communicator& communicator, Log& log);

}  // namespace ringtrain
