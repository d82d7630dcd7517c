#pragma once

#include <span>

#include "ringtrain/core/random.h"
#include "ringtrain/models/ranges.h"
#include "ringtrain/tune/trial.h"

namespace ringtrain {

/// Chooses each trial's values. It keeps no state, so a study can resume from its records alone.
struct Sampler {
  enum class Kind : uint8_t { tpe, random, grid };
  static constexpr std::array<std::string_view, 3> kind_names{"tpe", "random", "grid"};

  /// The number of trials to run: `wanted`, or fewer if the grid or the range has fewer points.
  int64_t count_trials() const;
  HParams::Values suggest(int64_t id, std::span<const Trial> others) const;

  std::vector<Dimension> dimensions;
  Kind kind = Kind::tpe;
  uint64_t seed = 0;
  bool maximize = true;
  int64_t wanted = 10;
};

/// The choice of a tree-structured Parzen estimator (TPE). Returns nothing while too few trials
/// have a result.
std::optional<HParams::Values> suggest_by_tpe(const Sampler& sampler, std::span<const Trial> others,
                                              RandomStream& random);

}  // namespace ringtrain
