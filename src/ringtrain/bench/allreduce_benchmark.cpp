#include "ringtrain/bench/allreduce_benchmark.h"

#include <algorithm>

#include "ringtrain/bench/known_sum.h"
#include "ringtrain/bench/timings.h"
#include "ringtrain/comm/agreement.h"
#include "ringtrain/comm/transport/mpi_transport.h"
#include "ringtrain/core/clock.h"
#include "ringtrain/core/integers.h"
#include "ringtrain/device/transfer.h"
#include "ringtrain/job/memory_limit.h"
#include "ringtrain/parallel/exchange_memory.h"
#include "ringtrain/parallel/gradient_exchange.h"
#include "ringtrain/parallel/open_device.h"

namespace ringtrain {
namespace {

// Ranks do not leave a barrier at the same instant, and that skew would dominate a short
// all-reduce. So a round runs up to max_per_round all-reduces back to back, each on its own part of
// a buffer of round_bytes.
constexpr int64_t max_per_round = 32;
constexpr int64_t round_bytes = 256 << 10;

/// The rounds of one buffer, for any size that fits.
class Rounds {
 public:
  Rounds(const AllreduceBenchmarkSettings& settings, Backend& backend, Communicator& communicator)
      : settings_(settings),
        backend_(backend),
        communicator_(communicator),
        element_bytes_(static_cast<int64_t>(size_of(settings.dtype))),
        buffer_(allocate_for_exchange(
            backend, communicator, settings.device.allreduce, settings.dtype,
            std::max(settings.max_bytes, round_bytes) / element_bytes_, "the buffer")),
        exchange_(make_gradient_exchange(settings.device.allreduce, backend, communicator)),
        known_{KnownSum(settings.dtype, communicator.rank(), communicator.size(), 0),
               KnownSum(settings.dtype, communicator.rank(), communicator.size(), 1)} {
    if (settings.compare_mpi || !backend.info().host_memory) {
      on_host_ = backend.allocate_pinned(settings.dtype, buffer_.shape());
    }
  }

  AllreduceTiming measure(int64_t count) {
    count_ = count;
    spacing_ = round_up(count, 64);
    per_round_ = std::clamp<int64_t>(round_bytes / element_bytes_ / spacing_, 1, max_per_round);
    wrong_ = 0;
    std::vector<double> ours;
    std::vector<double> theirs;
    for (int64_t round = -settings_.warmup; round < settings_.iterations; ++round) {
      const KnownSum& known = known_[round & 1];
      const double own = time_ours(known);
      const double other = settings_.compare_mpi ? time_mpi(known) : 0;
      if (round < 0) continue;
      ours.push_back(own);
      theirs.push_back(other);
    }
    communicator_.allreduce(Tensor::borrow(&wrong_, DType::int64, {1}), "counting wrong sums");
    AllreduceTiming timing{.count = count,
                           .dtype = settings_.dtype,
                           .ranks = communicator_.size(),
                           .seconds = median(largest(ours, communicator_)),
                           .wrong = wrong_};
    if (settings_.compare_mpi) timing.mpi_seconds = median(largest(theirs, communicator_));
    return timing;
  }

 private:
  double time_ours(const KnownSum& known) {
    const bool on_cpu = backend_.info().host_memory;
    const Tensor& reachable = on_cpu ? buffer_ : on_host_;
    const Shape used{(per_round_ - 1) * spacing_ + count_};
    const auto copy = [&](const Tensor& from, const Tensor& to) {
      if (on_cpu) return;
      backend_.copy(from.slice(0, used), to.slice(0, used), Stream::compute);
      synchronize(backend_);
    };
    const std::string label =
        concat("the all-reduce of ", counted(count_ * element_bytes_, "byte"));
    for (const Tensor& part : parts_of(reachable)) known.fill(part);
    copy(on_host_, buffer_);
    const double seconds = time_each(buffer_, [&](const Tensor& part) {
      exchange_->start(GradientExchange::Pattern::allreduce, part, label);
      exchange_->finish();
      if (on_cpu) return;
      exchange_->drain();
      synchronize(backend_);
    });
    copy(buffer_, on_host_);
    for (const Tensor& part : parts_of(reachable)) wrong_ += known.count_wrong(part);
    return seconds;
  }

  double time_mpi(const KnownSum& known) {
    for (const Tensor& part : parts_of(on_host_)) known.fill(part);
    const double seconds = time_each(on_host_, plain_mpi_allreduce);
    for (const Tensor& part : parts_of(on_host_)) wrong_ += known.count_wrong(part);
    return seconds;
  }

  double time_each(const Tensor& memory, const std::function<void(const Tensor&)>& allreduce) {
    const std::vector<Tensor> parts = parts_of(memory);
    // Two barriers, because a rank that waited long at the first may have been asleep.
    for (int twice = 0; twice < 2; ++twice) communicator_.barrier("the start of a round");
    const Stopwatch watch;
    for (const Tensor& part : parts) allreduce(part);
    return watch.seconds() / static_cast<double>(per_round_);
  }

  std::vector<Tensor> parts_of(const Tensor& memory) const {
    std::vector<Tensor> parts(static_cast<size_t>(per_round_));
    for (int64_t at = 0; at < per_round_; ++at) parts[at] = memory.slice(at * spacing_, {count_});
    return parts;
  }

  const AllreduceBenchmarkSettings& settings_;
  Backend& backend_;
  Communicator& communicator_;
  int64_t element_bytes_;  ///< The bytes of an element
  Tensor buffer_;
  Tensor on_host_;
  std::unique_ptr<GradientExchange> exchange_;
  /// Rounds alternate between the two, so that a stale result from the previous round is detected.
  std::array<KnownSum, 2> known_;

  int64_t count_ = 0;
  int64_t spacing_ = 0;
  int64_t per_round_ = 1;
  int64_t wrong_ = 0;
};

void check(const AllreduceBenchmarkSettings& settings, int ranks) {
  const auto each = static_cast<int64_t>(size_of(settings.dtype));
  if (settings.max_bytes < std::max(settings.min_bytes, each)) {
    refuse("--maxbytes (-e) is ", settings.max_bytes, ", but must be at least ",
           settings.min_bytes > each ? "--minbytes (-b), " : "one element, ",
           std::max(settings.min_bytes, each), ".");
  }
  if (ranks == 1) refuse("an all-reduce needs several ranks. Start it with mpirun or srun.");
  if (ranks > KnownSum::max_ranks(settings.dtype)) {
    refuse("sums of ", name_of(settings.dtype), " over ", ranks,
           " ranks are too coarse to check. Use --datatype=float.");
  }
  if (settings.compare_mpi && settings.max_bytes / each > 1 << 30) {
    refuse("--compare_mpi takes at most 2^30 elements at once. Lower --maxbytes.");
  }
}

void check_memory(const AllreduceBenchmarkSettings& settings, const DeviceInfo& device, int ranks) {
  const auto bytes = static_cast<double>(settings.max_bytes);
  const double on_host = bytes * ranks * (device.host_memory && settings.compare_mpi ? 2 : 1);
  const bool fits_gpu = device.host_memory || bytes <= static_cast<double>(device.memory_bytes);
  if (fits_gpu && on_host <= host_memory_limit()) return;
  refuse("--maxbytes (-e) is ", byte_size(bytes), ", but ",
         fits_gpu ? concat("this node has ", byte_size(host_memory_limit()), " of memory for ",
                           counted(ranks, "rank"))
                  : "the GPU has " + byte_size(static_cast<double>(device.memory_bytes)),
         ". Lower it.");
}

}  // namespace

void benchmark_allreduce(const AllreduceBenchmarkSettings& settings, Communicator& communicator,
                         const std::function<void(const AllreduceTiming&)>& report) {
  communicator.together("checking the sizes", [&] { check(settings, communicator.size()); });
  refuse_disagreement(communicator, {{"--compare_mpi", concat(settings.compare_mpi)},
                                     {"--allreduce", name_of(settings.device.allreduce)}});
  Log log(communicator.rank() == 0);
  const OpenDevice device = open_unchecked_device(settings.device, communicator, log);
  communicator.together("checking the memory", [&] {
    check_memory(settings, device.backend->info(), communicator.local_size());
  });
  Rounds rounds(settings, *device.backend, communicator);
  const auto each = static_cast<int64_t>(size_of(settings.dtype));
  for (int64_t bytes = std::max(settings.min_bytes, each);;) {
    report(rounds.measure(bytes / each));
    if (settings.step_bytes ? *settings.step_bytes > settings.max_bytes - bytes
                            : settings.step_factor > settings.max_bytes / bytes) {
      return;
    }
    bytes = settings.step_bytes ? bytes + *settings.step_bytes : bytes * settings.step_factor;
  }
}

}  // namespace ringtrain
