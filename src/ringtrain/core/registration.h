#pragma once

#include <functional>

namespace ringtrain {

/// Define one outside any function, and ringtrain calls `add` before it looks up a name. That is
/// the place to add models, problems, hyperparameter sets and ranges to their registries.
struct Registration {
  // `add` runs later, because an exception while a library is being loaded would end the process.
  explicit Registration(std::function<void()> add);

  /// Runs the registrations that have not run yet.
  static void run_all();
};

}  // namespace ringtrain
