#include "gpu_check/timed_backend.h"

#include "ringtrain/core/text.h"

namespace ringtrain::gpu_check {
namespace {

template <class Forward, class Backward>
const Forward* forward_of(const Op& op) {
  const auto* backward = op.as<Backward>();
  return backward != nullptr ? &backward->forward : op.as<Forward>();
}

}  // namespace

std::vector<TimedCall> TimedBackend::take_calls() {
  std::vector<TimedCall> calls;
  for (auto& [call, pairs] : queued_) {
    call.seconds = timers_[calls.size()]->seconds();
    if (pairs) call.cost.flops *= pairs->count(gpu_);
    calls.push_back(call);
  }
  queued_.clear();
  return calls;
}

void TimedBackend::execute(const Op& op) {
  if (timers_.size() == queued_.size()) timers_.push_back(gpu_.make_timer());
  Timer& timer = *timers_[queued_.size()];
  Queued& queued = queued_.emplace_back(Queued{.call = {op.name(), cost_of(op)}});
  if (const auto* linear = forward_of<Linear, LinearBackward>(op)) {
    queued.call.op += concat(' ', linear->weight.columns(), " to ", linear->weight.rows());
  }
  if (const auto* attention = forward_of<Attention, AttentionBackward>(op))
    queued.pairs.emplace(*attention);
  timer.start();
  ForwardingBackend::execute(op);
  timer.stop();
}

}  // namespace ringtrain::gpu_check
