#pragma once

#include <functional>
#include <string>
#include <thread>

namespace ringtrain {

/// Ends the process, naming `phase`, if this object still exists after `seconds` (zero for never).
///
/// It guards a call into a library that may never return and cannot be interrupted:
///
///     const PhaseDeadline guard("NCCL's initialisation", seconds);
///
/// Its thread only sleeps. It takes no core from the work, and makes no MPI or CUDA call.
class PhaseDeadline {
 public:
  /// If `is_stuck` is given, the timer's thread calls it, and restarts whenever it returns false.
  PhaseDeadline(std::string phase, double seconds, std::function<bool()> is_stuck = {});

 private:
  std::jthread timer_;
};

}  // namespace ringtrain
