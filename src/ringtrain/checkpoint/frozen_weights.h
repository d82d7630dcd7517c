#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ringtrain/checkpoint/weight_source.h"
#include "ringtrain/io/hdf5.h"

namespace ringtrain {

/// A run's frozen weights never change, so its checkpoints share one file of them.
class FrozenWeights {
 public:
  static Path path_in(const Path& folder) { return folder / "frozen.h5"; }

  /// Writes the file atomically, and returns its fingerprint. The values come from `source` where
  /// it has them, and otherwise from the seed, because a rank's may be a shard or rounded to bf16.
  static std::string write(const Path& folder, const WeightSource* source,
                           const Parameters& parameters, uint64_t seed,
                           const std::function<void()>& keep_alive);

  /// Refuses a file that is missing, or that belongs to another run.
  FrozenWeights(const Path& checkpoint, const std::string& fingerprint);

  const Hdf5File& file() const { return file_; }

 private:
  Hdf5File file_;
};

/// Reads an array of fp32 or bf16.
std::vector<float> read_weights(const Hdf5File& file, const std::string& name);

}  // namespace ringtrain
