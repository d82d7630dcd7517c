#include "ringtrain/parallel/bucketed_sum.h"

#include <algorithm>

#include "ringtrain/parallel/buckets.h"
#include "ringtrain/parallel/exchange_memory.h"
#include "ringtrain/parallel/gradient_exchange.h"

namespace ringtrain {
namespace {

using Pattern = GradientExchange::Pattern;

class BucketedSum final : public GradientSum {
 public:
  BucketedSum(Communicator& communicator, const Replica& replica, const DeviceSettings& device)
      : backend_(replica.backend()),
        communicator_(communicator),
        parameters_(replica.parameters()),
        shards_(device.strategy == Strategy::sharded ? communicator.size() : 1),
        exchange_(make_gradient_exchange(device.allreduce, backend_, communicator)) {
    const auto threshold =
        device.fusion_threshold ? device.fusion_threshold : communicator.fusion_threshold();
    buckets_ = cut_into_buckets(parameters_,
                                bucket_elements(backend_.info(), parameters_, threshold), shards_);
    // An earlier optimizer that an exception destroyed may still have these gradients in flight.
    communicator.wait_all();
    if (device.compression && communicator.size() > 1) {
      compressed_ =
          allocate_for_exchange(backend_, communicator, device.allreduce, *device.compression,
                                parameters_.gradients().elements(), "the compressed gradients");
    }
  }

  std::vector<FlatRange> own_ranges() const override {
    if (shards_ == 1) return {{0, parameters_.gradients().elements()}};
    std::vector<FlatRange> blocks;
    blocks.reserve(buckets_.size());
    for (const Bucket& bucket : buckets_) {
      const int64_t count = bucket.range.count / shards_;
      blocks.push_back({bucket.range.offset + communicator_.rank() * count, count});
    }
    return blocks;
  }

  void begin_step(int64_t step) override {
    if (buckets_sent_ > 0) abandon_step();
    step_ = step;
    buckets_sent_ = 0;
  }

  void send_ready() override {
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

  void send_rest() override {
    // This ignores `pending_uses`: a backward op that has not run by now will never run.
    while (buckets_sent_ < buckets_.size()) send_next_bucket();
    exchange_->poll();
  }

  void update(Optimizer& optimizer) override {
    shards_ > 1 ? exchange_->hand_over() : exchange_->finish();
    if (compressed_) {
      for (const FlatRange& range : optimizer.state().ranges()) {
        backend_.convert(range.within(compressed_), 1, {range.within(parameters_.gradients())});
      }
    }
    shards_ > 1 ? update_own_blocks(optimizer) : optimizer.update(step_);
    exchange_->compare_step(concat("the end of step ", step_ + 1));
    buckets_sent_ = 0;
  }

  void drain() override { exchange_->drain(); }

 private:
  // A collective cannot be cancelled, so the buckets in flight must finish before the next backward
  // pass overwrites them. A rank that did not abandon the step at the same bucket would pair its
  // next bucket with our first, so the ranks also compare where they are.
  void abandon_step() {
    exchange_->hand_over();
    communicator_.wait(communicator_.start_comparison(
        concat("the restart after an exception in step ", step_ + 1, ", with ",
               counted(static_cast<int64_t>(buckets_sent_), "bucket"), " sent")));
  }

  void send_next_bucket() {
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

  void update_own_blocks(Optimizer& optimizer) {
    const ProfilerRange range(backend_, "update");
    // After this all-reduce, no rank's backward pass still reads the weights. That matters because
    // the ranks of a node may share one copy of them.
    exchange_->start(Pattern::allreduce, optimizer.sum_squares(),
                     concat("step ", step_ + 1, ", the gradient's norm"));
    exchange_->hand_over();
    optimizer.decide();
    for (size_t index = 0; index < buckets_.size(); ++index) {
      optimizer.update_range(index, step_);
      exchange_->start(Pattern::allgather, buckets_[index].range.within(parameters_.weights()),
                       concat("step ", step_ + 1, ", the weights of bucket ", index + 1));
    }
    exchange_->finish();
    if (!communicator_.is_shared(parameters_.bf16_weights())) parameters_.round_weights(backend_);
  }

  Backend& backend_;
  Communicator& communicator_;
  Parameters& parameters_;
  int shards_;
  std::vector<Bucket> buckets_;
  /// The gradients in the type in which they are sent. Absent without compression.
  Tensor compressed_;
  std::unique_ptr<GradientExchange> exchange_;
  int64_t step_ = 0;
  size_t buckets_sent_ = 0;
};

}  // namespace

std::unique_ptr<GradientSum> make_bucketed_sum(Communicator& communicator, const Replica& replica,
                                               const DeviceSettings& device) {
  return std::make_unique<BucketedSum>(communicator, replica, device);
}

}  // namespace ringtrain
