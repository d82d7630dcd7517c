#include "ringtrain/parallel/distributed_optimizer.h"

#include "ringtrain/device/transfer.h"
#include "ringtrain/job/launcher.h"
#include "ringtrain/parallel/bucketed_sum.h"
#include "ringtrain/parallel/full_sharding.h"

namespace ringtrain {
namespace {

std::shared_ptr<GradientSum> sum_for(Communicator& communicator, const Replica& replica,
                                     const DeviceSettings& device) {
  if (auto sharding = full_sharding_of(replica.parameters())) return sharding;
  require(!shards_weights(device.strategy), "the parameters are not sharded for ",
          name_of(device.strategy), ": give the Replica training_memory()");
  return make_bucketed_sum(communicator, replica, device);
}

}  // namespace

void broadcast_parameters(Communicator& communicator, const Replica& replica, int root) {
  require(!replica.parameters().sharding(),
          "no rank has the whole of a fully sharded model, so none can broadcast it. Leave the "
          "call out: the same seed gives the ranks matching shards.");
  Backend& backend = replica.backend();
  const bool sends = communicator.rank() == root;
  for (const Parameter* parameter : replica.parameters().trained_and_frozen()) {
    std::vector<float> values = sends ? read_floats(backend, parameter->values())
                                      : std::vector<float>(parameter->shape.elements());
    communicator.broadcast(values, root, parameter->name);
    if (!sends) parameter->write(backend, values);
  }
  replica.parameters().round_weights(backend);
}

DistributedOptimizer::DistributedOptimizer(Communicator& communicator, const Replica& replica,
                                           OptimizerSettings optimizer,
                                           const DeviceSettings& device)
    : communicator_(communicator),
      parameters_(replica.parameters()),
      sum_(sum_for(communicator, replica, device)),
      optimizer_(replica.backend(), parameters_, std::move(optimizer), sum_->own_ranges()) {}

void DistributedOptimizer::begin_step(int64_t step) {
  abort_if_update_was_interrupted();
  sum_->begin_step(step);
  step_ = step;
  phase_ = Phase::collecting;
  parameters_.forget_gradients();
}

void DistributedOptimizer::abort_if_update_was_interrupted() {
  if (phase_ != Phase::updating) return;
  // This does not throw, because the loop that caught the first exception would retry for ever.
  const int rank = communicator_.rank();
  communicator_.abort(
      concat(describe_rank(rank, communicator_.hosts()[rank]),
             ": an exception interrupted the update of step ", step_ + 1,
             ", so the weights may be partly updated and the step cannot be retried.\n",
             "Resume from a checkpoint."),
      exit_failed);
}

void DistributedOptimizer::require_open_step(std::string_view call) {
  abort_if_update_was_interrupted();
  require(phase_ == Phase::collecting, call, " was called after step ", step_ + 1,
          " had finished. Call begin_step() at the start of every step.");
}

void DistributedOptimizer::send_ready_gradients() {
  require_open_step("send_ready_gradients()");
  sum_->send_ready();
}

void DistributedOptimizer::finish_step() {
  require_open_step("finish_step()");
  sum_->send_rest();
  phase_ = Phase::updating;
  sum_->update(optimizer_);
  phase_ = Phase::finished;
}

}  // namespace ringtrain
