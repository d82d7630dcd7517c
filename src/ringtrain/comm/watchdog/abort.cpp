#include "ringtrain/comm/watchdog/abort.h"

#include <chrono>
#include <cmath>
#include <cstdlib>
#include <thread>

#include "ringtrain/comm/watchdog/announcement.h"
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

/// Tells the other ranks that this one will end the job. Returns a lower rank that says the same.
std::optional<int> announce_abort(Transport& transport) {
  constexpr double round_seconds = 0.005;
  constexpr double max_transit_seconds = 0.25;
  const int rank = transport.placement().rank;
  Announcement announcement(transport, ControlMessage::Kind::aborting);
  while (!announcement.done()) {
    announcement.send_round();
    if (const auto lower = listen(transport, round_seconds, rank)) return lower;
  }
  // A lower rank may have begun just before our last round reached it.
  return listen(transport, announcement.rounds() * round_seconds + max_transit_seconds, rank);
}

}  // namespace

void abort_job(Transport& transport, const std::string& message, ExitCode code) {
  const Placement& placement = transport.placement();
  if (placement.size() > 1) {
    // Low ranks go first. If all ranks fail, rank 0 then usually reports.
    const double delay_seconds = 0.02 * std::log2(2 + placement.rank);
    auto reporter = listen(transport, delay_seconds, placement.size());
    if (!reporter) reporter = announce_abort(transport);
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

}  // namespace ringtrain
