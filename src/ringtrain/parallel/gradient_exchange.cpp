#include "ringtrain/parallel/gradient_exchange.h"

#include "ringtrain/comm/gpu_link.h"

namespace ringtrain {
namespace {

using Pattern = GradientExchange::Pattern;

Communicator::Ticket start_on_host(Communicator& communicator, AllreduceAlgorithm algorithm,
                                   Pattern pattern, const Tensor& values,
                                   const std::string& label) {
  if (pattern == Pattern::allgather) return communicator.start_allgather(values, label);
  return pattern == Pattern::allreduce
             ? communicator.start_allreduce(values, algorithm, label)
             : communicator.start_reduce_scatter(values, algorithm, label);
}

/// Makes `later` wait for the work queued on `earlier` so far.
void order(Event& event, Stream earlier, Stream later) {
  event.record(earlier);
  event.delay(later);
}

class SingleRankExchange final : public GradientExchange {
 public:
  void start(Pattern /*pattern*/, const Tensor& /*values*/, const std::string& /*label*/) override {
  }
  void hand_over() override {}
};

/// The values are in host memory already.
class HostExchange final : public GradientExchange {
 public:
  HostExchange(Communicator& communicator, AllreduceAlgorithm algorithm)
      : communicator_(communicator), algorithm_(algorithm) {}

  void start(Pattern pattern, const Tensor& values, const std::string& label) override {
    last_ = start_on_host(communicator_, algorithm_, pattern, values, label);
  }
  void poll() override { communicator_.poll(); }
  void hand_over() override { communicator_.wait(last_); }

 private:
  Communicator& communicator_;
  AllreduceAlgorithm algorithm_;
  Communicator::Ticket last_ = 0;
};

/// Each bucket goes from the GPU to pinned memory, through the host's collective, and back. The
/// three stages of different buckets overlap, and MPI never sees a device pointer.
class StagedExchange final : public GradientExchange {
 public:
  StagedExchange(Backend& backend, Communicator& communicator, AllreduceAlgorithm algorithm)
      : backend_(backend),
        communicator_(communicator),
        algorithm_(algorithm),
        handover_(backend.make_event()) {}

  void start(Pattern pattern, const Tensor& values, const std::string& label) override {
    if (started_ == stages_.size()) stages_.push_back({.on_host = backend_.make_event()});
    Stage& stage = stages_[started_];
    if (stage.pinned.bytes() < values.bytes()) {
      // The last copy out of the old memory may still be queued.
      handover_->wait();
      stage.pinned = backend_.allocate_pinned(DType::uint8, {static_cast<int64_t>(values.bytes())});
    }
    stage.pattern = pattern;
    stage.device = values;
    stage.host = stage.pinned.view_bytes(0, values.dtype(), values.shape());
    stage.label = label;
    order(*handover_, Stream::compute, Stream::collective);
    copy(stage.device, stage.host, pattern == Pattern::allgather);
    stage.on_host->record(Stream::collective);
    ++started_;  // Last, so that a stage does not count if anything above throws.
  }

  void poll() override {
    for (; reducing_ < started_ && stages_[reducing_].on_host->reached(); ++reducing_) {
      Stage& stage = stages_[reducing_];
      stage.ticket =
          start_on_host(communicator_, algorithm_, stage.pattern, stage.host, stage.label);
    }
    communicator_.poll();
    for (; returned_ < reducing_ && communicator_.finished(stages_[returned_].ticket);
         ++returned_) {
      const Stage& stage = stages_[returned_];
      copy(stage.host, stage.device, stage.pattern == Pattern::reduce_scatter);
    }
  }

  void hand_over() override {
    while (returned_ < started_) {
      if (reducing_ > returned_) {
        communicator_.wait(stages_[returned_].ticket);
      } else {
        stages_[returned_].on_host->wait();
      }
      poll();
    }
    order(*handover_, Stream::collective, Stream::compute);
    started_ = reducing_ = returned_ = 0;
  }

 private:
  /// The state of one collective. Stage k is reused for the k-th collective after each hand_over().
  struct Stage {
    std::unique_ptr<Event> on_host;
    Tensor pinned;
    Pattern pattern = Pattern::allreduce;
    Tensor device;
    Tensor host;
    std::string label;
    Communicator::Ticket ticket = 0;
  };

  void copy(const Tensor& from, const Tensor& to, bool own_block_only) {
    const int64_t count = from.elements() / (own_block_only ? communicator_.size() : 1);
    const int64_t offset = own_block_only ? communicator_.rank() * count : 0;
    backend_.copy(from.slice(offset, {count}), to.slice(offset, {count}), Stream::collective);
  }

  Backend& backend_;
  Communicator& communicator_;
  AllreduceAlgorithm algorithm_;
  std::unique_ptr<Event> handover_;
  std::vector<Stage> stages_;
  size_t started_ = 0;
  size_t reducing_ = 0;
  size_t returned_ = 0;
};

/// Runs NCCL on its own stream. Events order it with the ops, so the host only queues work.
class DeviceExchange final : public GradientExchange {
 public:
  DeviceExchange(Backend& backend, Communicator& communicator, bool ring_only)
      : communicator_(communicator),
        filled_(backend.make_event()),
        this_step_{backend.make_event()},
        step_before_{backend.make_event()},
        collectives_(join_devices(backend, communicator, ring_only)) {}

  void start(Pattern pattern, const Tensor& values, const std::string& label) override {
    order(*filled_, Stream::compute, Stream::collective);
    if (pattern == Pattern::allreduce) collectives_->allreduce(values, Reduction::sum);
    if (pattern == Pattern::reduce_scatter) collectives_->reduce_scatter(values, Reduction::sum);
    if (pattern == Pattern::allgather) collectives_->allgather(values);
    this_step_.label = label;
  }

  void hand_over() override { order(*this_step_.summed, Stream::collective, Stream::compute); }

  void finish() override {
    hand_over();
    // The GPU has a whole step queued, so the host gains nothing by running further ahead. A rank
    // that waits here can answer a liveness check, unlike one that blocks on a full CUDA queue.
    drain();
    std::swap(this_step_, step_before_);
  }

  void compare_step(const std::string& label) override {
    // Waiting one step later keeps the comparison's latency off the critical path.
    if (comparison_) communicator_.wait(*comparison_);
    comparison_ = communicator_.start_comparison(label);
  }

  void drain() override {
    communicator_.wait_until([&] { return step_before_.summed->reached(); }, step_before_.label);
  }

 private:
  struct Step {
    std::unique_ptr<Event> summed;
    std::string label;
  };

  Communicator& communicator_;
  std::optional<Communicator::Ticket> comparison_;
  std::unique_ptr<Event> filled_;
  Step this_step_;
  Step step_before_;
  std::unique_ptr<DeviceCollectives> collectives_;
};

}  // namespace

std::unique_ptr<GradientExchange> make_gradient_exchange(AllreduceAlgorithm allreduce,
                                                         Backend& backend,
                                                         Communicator& communicator) {
  if (communicator.size() == 1) return std::make_unique<SingleRankExchange>();
  if (backend.info().host_memory) {
    return std::make_unique<HostExchange>(communicator, allreduce == AllreduceAlgorithm::nccl
                                                            ? AllreduceAlgorithm::automatic
                                                            : allreduce);
  }
  if (goes_through_host(allreduce)) {
    return std::make_unique<StagedExchange>(backend, communicator, allreduce);
  }
  return std::make_unique<DeviceExchange>(backend, communicator,
                                          allreduce == AllreduceAlgorithm::ring);
}

}  // namespace ringtrain
