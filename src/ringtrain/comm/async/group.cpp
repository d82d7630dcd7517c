#include "ringtrain/comm/async/group.h"

#include <algorithm>

#include "ringtrain/comm/async/host_calls.h"
#include "ringtrain/comm/watchdog/watchdog.h"

namespace ringtrain {

Group::Group(std::unique_ptr<Transport> transport, Matching matching, const Path& timeline)
    : communicator_(std::move(transport)),
      timeline_(timeline, communicator_),
      messages_(communicator_),
      gpu_(communicator_) {
  if (matching == Matching::by_name) negotiator_.emplace(communicator_);
  communicator_.watchdog().set_timeout_name("HOROVOD_STALL_SHUTDOWN_TIME_SECONDS");
}

SharedRequest Group::submit(Call call) {
  call.validate(communicator_.rank(), communicator_.size());
  if (negotiator_) negotiator_->check_name(call);
  require(negotiator_ || (call.kind != Call::Kind::join && call.kind != Call::Kind::adasum),
          call.name, ": only a group that matches calls by name has join and Adasum.");
  auto request = std::make_shared<Request>(std::move(call));
  if (request->call.on_gpu()) gpu_.admit(*request);
  if (idle()) watch(/*moved=*/true);
  open_.push_back(request);
  or_abort([&] { start(request); });
  return request;
}

void Group::start(const SharedRequest& request) {
  const Call& call = request->call;
  if (negotiator_ && !call.is_message()) return negotiator_->add(request);
  if (call.on_gpu() && gpu_.take_connection_duty()) tasks_.push_back(gpu_.connect(call.device));
  if (call.is_message()) {
    if (call.on_gpu()) gpu_.push_message(request);
    return messages_.add(request);
  }
  // NCCL gets the call at once. The hosts compare their calls while the GPUs work.
  if (call.on_gpu()) gpu_.push({request});
  tasks_.push_back(run_in_order(request));
}

Task Group::run_in_order(SharedRequest request) {
  const auto run = request->call.on_gpu() ? compare_on_hosts : run_on_hosts;
  co_await run(communicator_, request->call);
  request->host_done = true;
}

Task Group::run_cycle() {
  std::vector<SharedRequest> ready;
  negotiating_ = true;
  co_await negotiator_->negotiate(ready);
  negotiating_ = ready.empty();

  std::vector<SharedRequest> host_sums;
  std::vector<SharedRequest> gpu_sums;
  for (const SharedRequest& request : ready) {
    const Call& call = request->call;
    if (call.on_gpu() && gpu_.take_connection_duty()) co_await gpu_.connect(call.device);
    // On the host, fusion uses the public all-reduce, which does not take uint8.
    if (call.kind == Call::Kind::allreduce &&
        (call.on_gpu() || call.output.dtype() != DType::uint8)) {
      (call.on_gpu() ? gpu_sums : host_sums).push_back(request);
      continue;
    }
    if (call.on_gpu()) gpu_.push({request});
    co_await run_in_order(request);
  }
  gpu_.push(gpu_sums);
  co_await allreduce_together(communicator_, host_sums);
  for (const SharedRequest& request : ready) request->host_done = true;
}

bool Group::advance() {
  if (idle()) return false;
  const int64_t before = communicator_.progress();
  or_abort([&] { advance_calls(); });
  // Cycles that match nothing are no progress: the ranks may be waiting for different names.
  const bool moved = retire() || (communicator_.progress() != before && !negotiating_);
  watch(moved);
  return moved;
}

void Group::advance_calls() {
  communicator_.poll();
  messages_.advance();
  if (tasks_.empty() && negotiator_ && negotiator_->wants_cycle()) tasks_.push_back(run_cycle());
  while (!tasks_.empty() && tasks_.front().advance()) tasks_.pop_front();
  gpu_.advance();
}

bool Group::retire() {
  return 0 < open_.remove_if([](const SharedRequest& request) {
    if (!request->host_done || (request->call.on_gpu() && !request->gpu_done)) return false;
    request->done = true;
    return true;
  });
}

void Group::watch(bool moved) {
  constexpr double seconds_between_watches = 1e-3;
  const double seconds = since_progress_.seconds();
  if (!moved && seconds - watched_at_ < seconds_between_watches) return;
  // A program may start a call long before it needs the result, or even never need it. Only a wait
  // is a stall. On a GPU it is the program's stream that waits, which the host cannot see.
  const auto stalled = std::ranges::find_if(open_, [](const SharedRequest& request) {
    return request->is_awaited() || request->outputs_ready;
  });
  if (moved || stalled == open_.end()) {
    since_progress_.restart();
    watched_at_ = 0;
    return;
  }
  if (std::exchange(watched_at_, seconds) == 0) communicator_.watchdog().reset();
  const Call& call = (*stalled)->call;
  communicator_.watchdog().watch(concat(call.name, " (", call.describe(), ')'));
}

void Group::or_abort(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception& error) {
    const Placement& placement = communicator_.transport().placement();
    const std::string own = placement.describe(placement.rank);
    const std::string message = message_of(error);
    communicator_.abort(contains_any(message, {own}) ? message : concat(own, ": ", message),
                        exit_failed);
  }
}

void Group::write_timeline() {
  Log log(communicator_.rank() == 0);
  timeline_.write(log);
}

}  // namespace ringtrain
