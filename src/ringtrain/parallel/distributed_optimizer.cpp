#include "ringtrain/parallel/distributed_optimizer.h"

#include <algorithm>

#include "ringtrain/device/transfer.h"
#include "ringtrain/job/launcher.h"

namespace ringtrain {
namespace {

using Pattern = GradientExchange::Pattern;

int64_t bucket_elements(const Backend& backend, const Parameters& parameters,
                        std::optional<int64_t> threshold) {
  constexpr auto element_bytes = static_cast<int64_t>(sizeof(float));
  if (threshold) return *threshold / element_bytes;
  const int64_t default_bytes = (backend.info().host_memory ? 4 : 32) << 20;
  // With a single bucket, a small model could not overlap communication with its backward pass.
  return std::min(default_bytes / element_bytes, parameters.gradients().elements() / 4);
}

}  // namespace

void broadcast_parameters(Communicator& communicator, const Replica& replica, int root) {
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
    : backend_(replica.backend()),
      communicator_(communicator),
      parameters_(replica.parameters()),
      shards_(device.strategy == Strategy::sharded ? communicator.size() : 1),
      buckets_(cut_into_buckets(device)),
      optimizer_(backend_, parameters_, std::move(optimizer), own_ranges()),
      exchange_(make_gradient_exchange(device.allreduce, backend_, communicator)) {
  // An earlier optimizer that an exception destroyed may still have these gradients in flight.
  communicator.wait_all();
  if (device.compression && communicator.size() > 1) {
    compressed_ =
        allocate_for_exchange(backend_, communicator, device.allreduce, *device.compression,
                              parameters_.gradients().elements(), "the compressed gradients");
  }
}

auto DistributedOptimizer::cut_into_buckets(const DeviceSettings& device) const
    -> std::vector<Bucket> {
  const auto threshold =
      device.fusion_threshold ? device.fusion_threshold : communicator_.fusion_threshold();
  const int64_t min_elements =
      std::max<int64_t>(bucket_elements(backend_, parameters_, threshold), 1);
  const int64_t total = parameters_.gradients().elements();
  // NCCL needs equal blocks, so a bucket may leave the tail of its last parameter to the next.
  const int64_t multiple = shards_ * Parameters::alignment;
  require(total % multiple == 0, "the parameters were not laid out for ", shards_,
          " shards: give the Replica training_memory()");
  std::vector<Bucket> buckets(1);
  for (Parameter& parameter : parameters_.all()) {
    Bucket& bucket = buckets.back();
    bucket.parameters.push_back(&parameter);
    const int64_t end = (parameter.offset + parameter.extent) / multiple * multiple;
    bucket.range.count = end - bucket.range.offset;
    if (bucket.range.count >= min_elements && end < total) buckets.push_back({.range = {end, 0}});
  }
  buckets.back().range.count = total - buckets.back().range.offset;
  return buckets;
}

std::vector<FlatRange> DistributedOptimizer::own_ranges() const {
  if (shards_ == 1) return {{0, parameters_.gradients().elements()}};
  std::vector<FlatRange> blocks;
  blocks.reserve(buckets_.size());
  for (const Bucket& bucket : buckets_) {
    const int64_t count = bucket.range.count / shards_;
    blocks.push_back({bucket.range.offset + communicator_.rank() * count, count});
  }
  return blocks;
}

void DistributedOptimizer::begin_step(int64_t step) {
  abort_if_update_was_interrupted();
  if (phase_ == Phase::collecting && buckets_sent_ > 0) abandon_step();
  step_ = step;
  buckets_sent_ = 0;
  phase_ = Phase::collecting;
  parameters_.forget_gradients();
}

// A collective cannot be cancelled, so the buckets in flight must finish before the next backward
// pass overwrites them. A rank that did not abandon the step at the same bucket would pair its next
// bucket with our first, so the ranks also compare where they are.
void DistributedOptimizer::abandon_step() {
  exchange_->hand_over();
  communicator_.wait(communicator_.start_comparison(
      concat("the restart after an exception in step ", step_ + 1, ", with ",
             counted(static_cast<int64_t>(buckets_sent_), "bucket"), " sent")));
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
  const auto is_complete = [&](size_t bucket) {
    return std::ranges::all_of(buckets_[bucket].parameters, [](const Parameter* parameter) {
      return parameter->pending_uses == 0;
    });
  };
  require(buckets_sent_ == 0 || communicator_.size() == 1 || is_complete(buckets_sent_ - 1),
          "a backward pass is adding to gradients that step ", step_ + 1, " has already sent. ",
          "Call send_ready_gradients() only in the last learn() of a step, and begin_step() ",
          "before a retry.");
  while (buckets_sent_ < buckets_.size() && is_complete(buckets_sent_)) send_next_bucket();
  exchange_->poll();
}

void DistributedOptimizer::send_next_bucket() {
  const ProfilerRange range(backend_, "start bucket");
  const Bucket& bucket = buckets_[buckets_sent_];
  for (const Parameter* parameter : bucket.parameters) {
    // Nothing wrote to it: this rank's share was empty, or the model left the parameter out.
    if (!parameter->has_gradient) backend_.fill_zero(parameter->gradient);
  }
  const Tensor gradients = bucket.range.within(parameters_.gradients());
  const Tensor compressed = bucket.range.within(compressed_);
  if (compressed) backend_.convert(gradients, 1, {compressed});
  exchange_->start(shards_ > 1 ? Pattern::reduce_scatter : Pattern::allreduce,
                   compressed ? compressed : gradients,
                   concat("step ", step_ + 1, ", bucket ", buckets_sent_ + 1));
  ++buckets_sent_;
}

void DistributedOptimizer::finish_step() {
  require_open_step("finish_step()");
  // This ignores `pending_uses`: a backward op that has not run by now will never run.
  while (buckets_sent_ < buckets_.size()) send_next_bucket();
  exchange_->poll();
  phase_ = Phase::updating;
  shards_ > 1 ? exchange_->hand_over() : exchange_->finish();
  decompress_sums();
  shards_ > 1 ? update_own_blocks() : optimizer_.update(step_);
  exchange_->compare_step(concat("the end of step ", step_ + 1));
  phase_ = Phase::finished;
}

void DistributedOptimizer::decompress_sums() {
  if (!compressed_) return;
  for (const FlatRange& range : optimizer_.state().ranges()) {
    backend_.convert(range.within(compressed_), 1, {range.within(parameters_.gradients())});
  }
}

void DistributedOptimizer::update_own_blocks() {
  const ProfilerRange range(backend_, "update");
  // After this all-reduce, no rank's backward pass still reads the weights. That matters because
  // the ranks of a node may share one copy of them.
  exchange_->start(Pattern::allreduce, optimizer_.sum_squares(),
                   concat("step ", step_ + 1, ", the gradient's norm"));
  exchange_->hand_over();
  optimizer_.decide();
  for (size_t index = 0; index < buckets_.size(); ++index) {
    optimizer_.update_range(index, step_);
    exchange_->start(Pattern::allgather, buckets_[index].range.within(parameters_.weights()),
                     concat("step ", step_ + 1, ", the weights of bucket ", index + 1));
  }
  exchange_->finish();
  if (!communicator_.is_shared(parameters_.bf16_weights())) parameters_.round_weights(backend_);
}

}  // namespace ringtrain
