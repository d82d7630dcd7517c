#pragma once

#include <memory>
#include <string>

#include "ringtrain/checkpoint/hugging_face/model_config.h"
#include "ringtrain/checkpoint/weight_source.h"
#include "ringtrain/core/files.h"
#include "ringtrain/core/log.h"

namespace ringtrain {

/// A model in Hugging Face's layout.
struct Pretrained {
  /// Reads only config.json.
  explicit Pretrained(Path model_folder);
  /// What --pretrained names.
  static Pretrained find(const std::string& name, bool download, Log& log);
  /// The same for a job, of which only rank 0 downloads.
  static Pretrained find(const std::string& name, bool download, Communicator& communicator,
                         Log& log);

  /// Checks the files' headers against the parameters, and refuses a tensor that the model has no
  /// place for. LoRA's adapters keep their initial values.
  std::unique_ptr<WeightSource> open_weights(const Parameters& parameters) const;
  /// For load_tokenizer(). Empty if the folder has no tokenizer.json.
  std::string vocabulary() const;

  Path folder;
  ModelConfig config;
};

}  // namespace ringtrain
