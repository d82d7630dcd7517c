#include "ringtrain/job/stop_signals.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <chrono>

#include "ringtrain/core/environment.h"
#include "ringtrain/core/error.h"

namespace ringtrain {
namespace {

std::atomic<int> first_signal = 0;
static_assert(std::atomic<int>::is_always_lock_free, "a signal handler may take no lock");

void note_signal(int number) {
  int none = 0;
  first_signal.compare_exchange_strong(none, number);
}

// Unlike SIG_IGN, a handler is not inherited by the programs that this one starts.
void do_nothing(int /*number*/) {}

bool is_ignored(int number) {
  struct sigaction action{};
  sigaction(number, nullptr, &action);
  return action.sa_handler == SIG_IGN;
}

}  // namespace

StopSignals::StopSignals() {
  first_signal = 0;
  for (const auto& [number, name] : stop_signals) {
    if (number == SIGHUP && is_ignored(number)) continue;  // Under nohup the run must continue.
    // Only a key is fatal the second time: Slurm and mpirun may each deliver the same warning.
    install(number, note_signal, number == SIGINT || number == SIGQUIT ? SA_RESETHAND : 0);
  }
  for (const int number : {SIGPIPE, SIGXFSZ}) install(number, do_nothing, 0);
  if (const auto relay = environment(signal_relay_variable)) {
    relay_ = open(relay->c_str(), O_RDONLY | O_CLOEXEC);
  }
}

void StopSignals::install(int number, void (*handler)(int), int flags) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART | flags;
  sigemptyset(&action.sa_mask);
  sigaction(number, &action, &handlers_before_.emplace_back(number, action).second);
  // A launcher may hand down a mask that blocks the signal.
  sigaddset(&action.sa_mask, number);
  pthread_sigmask(SIG_UNBLOCK, &action.sa_mask, nullptr);
}

StopSignals::~StopSignals() {
  const bool stopping = received().has_value();
  if (relay_ >= 0) close(relay_);
  // Once a stop has begun, a repeated signal must not kill the process while it shuts down.
  if (stopping) return;
  for (const auto& [number, action] : handlers_before_) sigaction(number, &action, nullptr);
}

std::optional<std::string_view> StopSignals::received() const {
  std::array<char, 16> relayed{};
  const bool was_relayed = relay_ >= 0 && pread(relay_, relayed.data(), relayed.size() - 1, 0) > 0;
  for (const auto& [number, name] : stop_signals) {
    if (number == first_signal || (was_relayed && name == relayed.data())) return name;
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
