#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "ringtrain/backends/cuda/gpu_survey.h"
#include "ringtrain/backends/cuda/plugin_loader.h"
#include "ringtrain/core/environment.h"
#include "ringtrain/core/error.h"
#include "ringtrain/job/cores.h"
#include "ringtrain/tune/trial_process.h"
#include "ringtrain/tune/trial_runner.h"

namespace ringtrain {
namespace {

Arguments usable_gpus() {
  if (const auto list = environment("CUDA_VISIBLE_DEVICES")) {
    return trim(*list).empty() || list->starts_with('-') ? Arguments() : split(*list, ',');
  }
  Arguments gpus(cuda_plugin_may_work() ? survey_gpus().cards.size() : 0);
  for (size_t index = 0; index < gpus.size(); ++index) gpus[index] = concat(index);
  return gpus;
}

class LocalRunner final : public TrialRunner {
 public:
  LocalRunner(TrialCommand command, int64_t parallel, int64_t ranks, bool resumable)
      : command_(std::move(command)),
        slots_(parallel),
        ranks_(ranks),
        resumable_(resumable),
        gpus_(usable_gpus()) {}

  std::string start(const Trial& trial, const Path& folder) override {
    const auto slot = std::ranges::find(slots_, 0, &Slot::process);
    require(slot != slots_.end(), "more trials were started than may run at once");
    const auto threads =
        compute_threads(0, std::array{own_cores().text()}, std::array{host_name()});
    Arguments command{
        "env", "RINGTRAIN_TRIAL_DIR=" + folder.string(),
        concat("OMP_NUM_THREADS=",
               environment("OMP_NUM_THREADS")
                   .value_or(concat(std::max<int64_t>(threads / ranks_ / std::ssize(slots_), 1))))};
    Arguments own;
    for (int64_t rank = 0; rank < std::min(ranks_, std::ssize(gpus_)); ++rank) {
      own.push_back(gpus_[((slot - slots_.begin()) * ranks_ + rank) % std::ssize(gpus_)]);
    }
    if (!own.empty()) command.push_back("CUDA_VISIBLE_DEVICES=" + join(own, ","));
    std::ranges::copy(command_(trial, folder), std::back_inserter(command));
    *slot = {trial.id, start_trial_process(command, log_of(trial, folder), resumable_)};
    return concat(slot->process);
  }

  std::optional<TrialEnd> end_of(const Trial& trial, const Path& folder) override {
    using enum TrialEnd::Kind;
    const auto slot = std::ranges::find(slots_, trial.id, &Slot::trial);
    if (slot == slots_.end()) {
      // An earlier controller's, which may still be saving.
      const auto leader = static_cast<pid_t>(parse_integer(trial.handle).value_or(0));
      if (is_in_process_group(leader, "RINGTRAIN_TRIAL_DIR=" + folder.string()))
        return std::nullopt;
      return TrialEnd{lost};
    }
    int status = 0;
    if (waitpid(slot->process, &status, WNOHANG) == 0) return std::nullopt;
    *slot = {};
    const int code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    if (const int signal = code - 128; signal > 0 && signal <= SIGRTMAX) {
      constexpr std::array crashes{SIGSEGV, SIGABRT, SIGBUS, SIGFPE, SIGILL};
      return TrialEnd{std::ranges::count(crashes, signal) > 0 ? failed : interrupted,
                      concat("it was ended by signal ", signal)};
    }
    return TrialEnd{code == exit_done ? succeeded : (code == exit_stopped ? interrupted : failed),
                    concat("it exited with ", code)};
  }

  void stop(const Trial& trial) override {
    const auto slot = std::ranges::find(slots_, trial.id, &Slot::trial);
    if (slot != slots_.end()) kill(slot->process, SIGTERM);
  }

  Path log_of(const Trial& /*trial*/, const Path& folder) const override {
    return folder / "trial.log";
  }

 private:
  struct Slot {
    int64_t trial = 0;
    pid_t process = 0;
  };

  TrialCommand command_;
  std::vector<Slot> slots_;
  int64_t ranks_;
  bool resumable_;
  Arguments gpus_;
};

}  // namespace

std::unique_ptr<TrialRunner> make_local_runner(TrialCommand command, int64_t parallel,
                                               int64_t ranks, bool resumable) {
  return std::make_unique<LocalRunner>(std::move(command), parallel, ranks, resumable);
}

}  // namespace ringtrain
