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
  std::optional<std::string> prompt;  ///< In place of a file
  // The rest is for models of documents.
  bool chat = false;
  std::optional<std::string> system_prompt;
  std::vector<std::string> stops;
  std::optional<InputFormat> input_format;
  bool json = false;

  Path input_path() const { return from_file.empty() ? "/dev/stdin" : from_file; }
};

/// `ringtrain decode`: writes one result for each line of text, each prompt or each image.
void decode(const FoundCheckpoint& checkpoint, const DecodeSettings& settings,
            Communicator& communicator, Log& log);

}  // namespace ringtrain
