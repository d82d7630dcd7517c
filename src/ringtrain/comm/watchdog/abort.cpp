#include "ringtrain/comm/watchdog/abort.h"

#include <chrono>
#include <cmath>
#include <cstdlib>
#include <thread>

#include "ringtrain/core/clock.h"

namespace ringtrain {
namespace {

/// Returns the first rank below `bound` that announces an abort within `seconds`.
std::optional<int> listen(Transport& transport, double seconds, int bound) {
  const Stopwatch listening;
  while (true) {
    const bool timed_out = listening.seconds() >= seconds;
    while (const auto message = transport.receive_control()) {
      if (message->kind == ControlMessage::Kind::aborting && message->peer < bound)
        return message->peer;
    }
    if (timed_out) return std::nullopt;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

}  // namespace

void abort_job(Transport& transport, const std::string& message, ExitCode code) {
  const Placement& placement = transport.placement();
  if (placement.size() > 1) {
    // Low ranks go first. Otherwise every rank of a large job would send to every other.
    const double delay_seconds = 0.02 * std::log2(2 + placement.rank);
    constexpr double max_transit_seconds = 0.25;
    auto reporter = listen(transport, delay_seconds, placement.size());
    if (!reporter) {
      notify_all_ranks(transport, ControlMessage::Kind::aborting);
      reporter = listen(transport, max_transit_seconds, placement.rank);
    }
    if (reporter) wait_for_abort_by(*reporter, transport);
  }
  transport.end_job(message, code);
  std::abort();  // GCC does not trust [[noreturn]] on a virtual function.
}

void wait_for_abort_by(int reporter, Transport& transport) {
  constexpr double max_wait_seconds = 30;
  listen(transport, max_wait_seconds, 0);
  transport.end_job(
      concat(transport.placement().describe(reporter), " has failed, but could not end the job."),
      exit_failed);
  std::abort();
}

void notify_all_ranks(Transport& transport, ControlMessage::Kind kind) {
  const Placement& placement = transport.placement();
  for (int peer = 0; peer < placement.size(); ++peer) {
    if (peer != placement.rank) transport.send_control({peer, kind});
  }
}

}  // namespace ringtrain
