#pragma once

#include <functional>
#include <memory>

#include "ringtrain/cluster/slurm/batch_script.h"
#include "ringtrain/core/error.h"
#include "ringtrain/tune/trial.h"

namespace ringtrain {

struct TrialEnd {
  enum class Kind : uint8_t {
    succeeded,
    failed,
    interrupted,  ///< It was stopped from outside, so it can be resumed.
    lost,         ///< An earlier controller started it, and is gone.
  };

  Kind kind = Kind::succeeded;
  std::string how;
};

/// A trial could not be started now, but might be later.
class StartRefused : public InputError {
 public:
  using InputError::InputError;
};

/// Where trials run.
class TrialRunner {
 public:
  virtual ~TrialRunner() = default;

  /// Gives the trial's handle.
  virtual std::string start(const Trial& trial, const Path& folder) = 0;
  /// Returns nothing while the trial waits or runs.
  virtual std::optional<TrialEnd> end_of(const Trial& trial, const Path& folder) = 0;
  /// Asks it to end.
  virtual void stop(const Trial& trial) = 0;
  virtual Path log_of(const Trial& trial, const Path& folder) const = 0;
};

using TrialCommand = std::function<Arguments(const Trial& trial, const Path& folder)>;
using TrialJob = std::function<JobRequest(const Trial& trial, const Path& folder)>;

/// Runs trials as children of this process, which are told to end when it ends. Each of the
/// `parallel` trials gets a share of the cores, and `ranks` GPUs of its own if there are enough. A
/// `resumable` trial saves and stops on USR1.
std::unique_ptr<TrialRunner> make_local_runner(TrialCommand command, int64_t parallel,
                                               int64_t ranks, bool resumable);
std::unique_ptr<TrialRunner> make_slurm_runner(TrialJob job);

}  // namespace ringtrain
