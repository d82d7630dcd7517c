#include "ringtrain/comm/pending.h"

#include "ringtrain/comm/communicator.h"
#include "ringtrain/core/clock.h"
#include "ringtrain/core/log.h"
#include "ringtrain/job/launcher.h"

namespace ringtrain {
namespace {

std::string describe_own_rank(const Communicator& communicator) {
  return describe_rank(communicator.rank(), communicator.hosts()[communicator.rank()]);
}

}  // namespace

Pending::~Pending() {
  // Neither MPI nor NCCL can cancel a collective, so the only way to release the buffers is to
  // finish it.
  try {
    wait();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // A job of threads ends by throwing. It has recorded the error, and its next call throws again.
  }
}

bool Pending::done() {
  if (!work_) return true;
  work_->communicator.poll();
  if (!work_->collectives_finished()) return false;
  wait();
  return true;
}

void Pending::wait() {
  const std::unique_ptr<Work> work = std::move(work_);
  if (!work) return;
  try {
    work->record_gpu_event();
    if (std::uncaught_exceptions() > 0) work->wait_while_unwinding();
    work->wait();
  } catch (const std::exception& error) {
    work->communicator.abort(concat(describe_own_rank(work->communicator), " could not finish ",
                                    work->name, ": ", error.what()),
                             exit_failed);
  }
}

void Pending::Work::record_gpu_event() {
  if (!gpu_event || gpu_event_recorded) return;
  gpu_event->record(Stream::collective);
  gpu_event_recorded = true;
}

bool Pending::Work::collectives_finished() const {
  if (last_ticket && !communicator.finished(*last_ticket)) return false;
  return !gpu_event || gpu_event->reached();
}

void Pending::Work::wait() {
  if (last_ticket) communicator.wait(*last_ticket);
  if (gpu_event) communicator.wait_until([&] { return gpu_event->reached(); }, name);
  for (const auto& step : last_steps) step();
}

// The other ranks may never start this collective, and no handler has seen the exception yet. The
// warning tells the user about it long before the watchdog ends the job.
void Pending::Work::wait_while_unwinding() {
  constexpr double warn_after_seconds = 2;
  const Stopwatch waited;
  bool warned = false;
  const auto finished = [&] {
    if (collectives_finished()) return true;
    if (!warned && waited.seconds() >= warn_after_seconds) {
      warned = true;
      print_diagnostic(
          concat("warning: ", describe_own_rank(communicator),
                 " has thrown an exception, but must finish ", name, " before it can handle it.\n",
                 "It is waiting for the other ranks to take part in that collective."));
    }
    return false;
  };
  communicator.wait_until(finished, name);
}

}  // namespace ringtrain
