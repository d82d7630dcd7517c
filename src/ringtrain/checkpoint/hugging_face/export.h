#pragma once

#include "ringtrain/checkpoint/checkpoint_folder.h"

namespace ringtrain {

struct ExportSettings {
  Path folder;
  DType dtype = DType::fp32;
  bool as_adapter = false;  ///< Otherwise LoRA's adapters are merged into the weights
  int64_t max_shard_bytes = 5'000'000'000;
};

/// `ringtrain export`: writes a folder that transformers or PEFT loads. It replaces an earlier
/// export, but no other model.
void export_model(const FoundCheckpoint& found, const ExportSettings& settings, Log& log);

}  // namespace ringtrain
