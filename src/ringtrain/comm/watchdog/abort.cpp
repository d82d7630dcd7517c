#include "ringtrain/comm/watchdog/abort.h"

#include <chrono>
#include <cmath>
#include <cstdlib>
#include <thread>

#include "ringtrain/core/clock.h"

namespace ringtrain {
namespace {

/// The first rank below `bound` to say, within `seconds`, that it is failing.
std::optional<int> listen(Transport& transport, double seconds, int bound) {
  const Stopwatch listening;
  while (true) {
    const bool last_look = listening.seconds() >= seconds;
    while (const auto note = transport.collect()) {
      if (note->kind == Note::Kind::failing && note->peer < bound) return note->peer;
    }
    if (last_look) return std::nullopt;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

}  // namespace

void have_last_word(Transport& transport, const std::string& message, ExitCode code) {
  const Placement& placement = transport.placement();
  if (placement.size() > 1) {
    // Low ranks go first, or a large job's ranks would all write to each other.
    const double turn_seconds = 0.02 * std::log2(2 + placement.rank);
    constexpr double crossing_seconds = 0.25;
    auto speaker = listen(transport, turn_seconds, placement.size());
    if (!speaker) {
      tell_all(transport, Note::Kind::failing);
      speaker = listen(transport, crossing_seconds, placement.rank);
    }
    if (speaker) leave_last_word_to(*speaker, transport);
  }
  transport.end_job(message, code);
  std::abort();  // GCC does not trust [[noreturn]] on a virtual function.
}

void leave_last_word_to(int speaker, Transport& transport) {
  constexpr double patience_seconds = 30;
  listen(transport, patience_seconds, 0);
  transport.end_job(
      concat(transport.placement().describe(speaker), " has failed, but could not end the job."),
      exit_failed);
  std::abort();
}

void tell_all(Transport& transport, Note::Kind kind) {
  const Placement& placement = transport.placement();
  for (int peer = 0; peer < placement.size(); ++peer) {
    if (peer != placement.rank) transport.post({peer, kind});
  }
}

}  // namespace ringtrain
