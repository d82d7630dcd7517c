#include "ringtrain/job/stop_signals.h"

#include <atomic>
#include <chrono>

#include "ringtrain/core/environment.h"
#include "ringtrain/core/error.h"

namespace ringtrain {
namespace {

struct NamedSignal {
  int number;
  std::string_view name;
};

constexpr std::array<NamedSignal, 4> stop_signals{
    {{SIGUSR1, "SIGUSR1"}, {SIGUSR2, "SIGUSR2"}, {SIGTERM, "SIGTERM"}, {SIGINT, "SIGINT"}}};

std::atomic<int> first_signal = 0;
static_assert(std::atomic<int>::is_always_lock_free, "a signal handler may take no lock");

void note_signal(int number) {
  int none = 0;
  first_signal.compare_exchange_strong(none, number);
}

}  // namespace

StopSignals::StopSignals() {
  first_signal = 0;
  for (size_t index = 0; index < stop_signals.size(); ++index) {
    const int number = stop_signals[index].number;
    struct sigaction action{};
    action.sa_handler = note_signal;
    // Only Ctrl-C is fatal the second time: Slurm and mpirun may each deliver the same warning.
    action.sa_flags = SA_RESTART | (number == SIGINT ? SA_RESETHAND : 0);
    sigemptyset(&action.sa_mask);
    sigaction(number, &action, &handlers_before_[index]);
  }
}

StopSignals::~StopSignals() {
  // Once a stop has begun, a repeated signal must not kill the process while it shuts down.
  if (received()) return;
  for (size_t index = 0; index < stop_signals.size(); ++index) {
    sigaction(stop_signals[index].number, &handlers_before_[index], nullptr);
  }
}

std::optional<std::string_view> StopSignals::received() const {
  const int number = first_signal;
  for (const NamedSignal& signal : stop_signals) {
    if (signal.number == number) return signal.name;
  }
  return std::nullopt;
}

std::optional<double> job_end_time() {
  if (const std::string ours = environment("RINGTRAIN_JOB_END_TIME").value_or(""); !ours.empty()) {
    const auto time = parse_real(ours);
    if (!time || !(*time > 0)) {
      refuse("RINGTRAIN_JOB_END_TIME is '", ours,
             "', but must be seconds since 1970, as `date +%s` prints them.");
    }
    return time;
  }
  const auto time = parse_real(environment("SLURM_JOB_END_TIME").value_or(""));
  return time && *time > 0 ? time : std::nullopt;
}

std::optional<double> seconds_until_job_end() {
  const auto end = job_end_time();
  if (!end) return std::nullopt;
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  return *end - now.count();
}

}  // namespace ringtrain
