#include "ringtrain/job/phase_deadline.h"

#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>

#include "ringtrain/core/error.h"
#include "ringtrain/core/log.h"
#include "ringtrain/job/launcher.h"

namespace ringtrain {
namespace {

/// Returns false if stopped early. It counts short sleeps instead of reading a clock, so that time
/// does not count while a scheduler has suspended the job.
bool sleep_for(double seconds, const std::function<bool()>& is_stuck, const std::stop_token& stop) {
  constexpr double poll_seconds = 0.25;
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any alarm;
  double left = seconds;
  while (left > 0 && !stop.stop_requested()) {
    const std::chrono::duration<double> interval(std::min(left, poll_seconds));
    alarm.wait_for(lock, stop, interval, [] { return false; });
    left = !is_stuck || is_stuck() ? left - poll_seconds : seconds;
  }
  return !stop.stop_requested();
}

}  // namespace

PhaseDeadline::PhaseDeadline(std::string phase, double seconds, std::function<bool()> is_stuck) {
  if (seconds <= 0) return;
  // Read here, because the library may change the environment while the timer runs.
  std::string who = describe_this_process();
  timer_ = std::jthread([seconds, who = std::move(who), phase = std::move(phase),
                         is_stuck = std::move(is_stuck)](const std::stop_token& stop) {
    if (!sleep_for(seconds, is_stuck, stop)) return;
    print_diagnostic(concat(who, " gave up on ", phase, " after ", duration(seconds),
                            ".\nAnother rank may be stopped or unreachable. If it is only "
                            "slow, raise --stall_timeout or HOROVOD_STALL_SHUTDOWN_TIME_SECONDS."));
    // Exit handlers would wait for the library that is stuck.
    std::_Exit(exit_failed);
  });
}

}  // namespace ringtrain
