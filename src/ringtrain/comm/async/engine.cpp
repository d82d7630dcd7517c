#include "ringtrain/comm/async/engine.h"

#include <algorithm>

#include "ringtrain/comm/back_off.h"
#include "ringtrain/comm/horovod_settings.h"
#include "ringtrain/comm/transport/mpi_transport.h"
#include "ringtrain/comm/watchdog/watchdog.h"
#include "ringtrain/comm/world.h"
#include "ringtrain/job/phase_deadline.h"

namespace ringtrain {

Engine::Engine() : progress_thread_([this] { run_progress_thread(); }) {}

void Engine::close() {
  exclusively([&] { stopping_ = true; });
  wake_.notify_one();
  progress_thread_.join();
  const Lock lock = lock_soon();
  const PhaseDeadline guard("MPI's shutdown", default_stall_timeout);
  if (!groups_.empty() && groups_.front().communicator().is_connected()) {
    groups_.front().write_timeline();
  }
  while (!groups_.empty()) groups_.pop_back();
  if (started_mpi_ && mpi_is_running()) end_mpi();
}

Group& Engine::connect(std::optional<int> fortran_handle, Matching matching) {
  const HorovodSettings settings = HorovodSettings::from_environment();
  const Lock lock = lock_soon();
  const bool was_running = mpi_is_running();
  const double timeout = settings.stall_timeout.value_or(default_stall_timeout);
  std::optional<PhaseDeadline> guard;
  if (fortran_handle) guard.emplace("the adoption of an MPI communicator", timeout);
  auto transport = fortran_handle ? connect_for_threads(fortran_handle) : connect_to_world(timeout);
  started_mpi_ = started_mpi_ || (!was_running && mpi_is_running());
  return groups_.emplace_back(std::move(transport), matching,
                              groups_.empty() ? settings.timeline : "");
}

Group& Engine::connect(Group& parent, std::span<const int> ranks, Matching matching) {
  const Lock lock = lock_soon();
  Communicator& whole = parent.communicator();
  const PhaseDeadline guard("the creation of a group", whole.stall_timeout());
  return groups_.emplace_back(whole.transport().subgroup(ranks), matching, "");
}

SharedRequest Engine::submit(Group& group, Call call, bool will_wait) {
  Lock lock = lock_soon();
  require(!stopping_, call.name, ": the program is exiting.");
  if (!group.communicator().is_connected()) fail(call.name, ": MPI has already been finalized.");
  // This wait may be long: one rank often evaluates or saves the model after the others have ended.
  if (call.kind == Call::Kind::finish) group.communicator().watchdog().only_answer();
  SharedRequest request = group.submit(std::move(call));
  if (group.matching() == Matching::by_order) {
    since_progress_.restart();
    group.advance();
  }
  const bool wakes = !will_wait && needs_progress_thread();
  lock.unlock();
  if (wakes) wake_.notify_one();
  return request;
}

bool Engine::wait(Request& request, Goal goal, double seconds) {
  if (request.done) return true;
  const Stopwatch waited;
  const bool in_background = goal == Goal::queued_in_background;
  const auto reached = [&] {
    return request.done || (goal != Goal::done && request.outputs_ready);
  };
  Lock lock = lock_soon();
  const bool waits = seconds > 0;
  if (!in_background) {
    for (Group& group : groups_) group.flush();
    if (waits && !request.is_awaited()) since_progress_.restart();
  }
  ++waiters_;
  if (waits) ++request.waiters;
  for (advance(); !reached() && waited.seconds() < seconds; advance()) pause(lock, in_background);
  --waiters_;
  if (waits) {
    --request.waiters;
    request.since_wait.emplace();
  }
  if (needs_progress_thread()) wake_.notify_one();
  return reached();
}

void Engine::exclusively(const std::function<void()>& work) {
  const Lock lock = lock_soon();
  work();
}

void Engine::keep_alive() {
  const Lock lock = lock_soon();
  for (Group& group : groups_) {
    if (group.communicator().is_connected()) group.communicator().keep_alive();
  }
}

void Engine::abort(std::string_view message, ExitCode code) {
  const Lock lock = lock_soon();
  Communicator& first = groups_.front().communicator();
  const Placement& placement = first.transport().placement();
  first.abort(concat(placement.describe(placement.rank), ' ', message), code);
}

// A mutex is not fair, and a polling thread would take it again at once.
Engine::Lock Engine::lock_soon() {
  ++contenders_;
  Lock lock(mutex_);
  --contenders_;
  return lock;
}

void Engine::advance() {
  bool moved = false;
  for (Group& group : groups_) moved |= group.advance();
  if (moved) since_progress_.restart();
}

void Engine::pause(Lock& lock, bool in_background) {
  const double idle_seconds = since_progress_.seconds();
  lock.unlock();
  in_background ? back_off_in_background(idle_seconds) : back_off(idle_seconds);
  while (contenders_ > 0) std::this_thread::yield();
  lock.lock();
}

bool Engine::needs_progress_thread() const {
  return waiters_ == 0 && !std::ranges::all_of(groups_, &Group::idle);
}

void Engine::run_progress_thread() {
  Lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [&] { return stopping_ || needs_progress_thread(); });
    if (stopping_) return;
    advance();
    if (needs_progress_thread()) pause(lock, /*in_background=*/true);
  }
}

}  // namespace ringtrain
