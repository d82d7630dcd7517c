#include "ringtrain/bench/collective_benchmark.h"

#include <algorithm>
#include <numeric>

#include "ringtrain/bench/known_collective.h"
#include "ringtrain/comm/agreement.h"
#include "ringtrain/comm/transport/mpi_transport.h"
#include "ringtrain/core/clock.h"
#include "ringtrain/core/integers.h"
#include "ringtrain/core/statistics.h"
#include "ringtrain/device/transfer.h"
#include "ringtrain/job/memory_limit.h"
#include "ringtrain/parallel/direct_exchange.h"
#include "ringtrain/parallel/exchange_memory.h"
#include "ringtrain/parallel/gradient_exchange.h"
#include "ringtrain/parallel/open_device.h"
#include "ringtrain/parallel/timings.h"

namespace ringtrain {
namespace {

using enum CollectiveKind;

// Ranks do not leave a barrier at the same instant, and that skew would dominate a short
// collective. So a round runs up to max_per_round of them back to back, each on its own part of a
// buffer of round_bytes.
constexpr int64_t max_per_round = 32;
constexpr int64_t round_bytes = 256 << 10;

int buffers_of(CollectiveKind kind) { return is_in_place(kind) ? 1 : 2; }

/// The rounds of one buffer, for any size that fits.
class Rounds {
 public:
  Rounds(const CollectiveBenchmarkSettings& settings, Backend& backend, Communicator& communicator)
      : settings_(settings),
        backend_(backend),
        communicator_(communicator),
        position_{communicator.rank(), communicator.size()},
        element_bytes_(static_cast<int64_t>(size_of(settings.dtype))),
        known_{known(0), known(1)} {
    const int64_t elements =
        buffers_of(settings.kind) * std::max(settings.max_bytes, round_bytes) / element_bytes_;
    if (is_used_in_training(settings.kind)) {
      buffer_ = allocate_for_exchange(backend, communicator, settings.device.allreduce,
                                      settings.dtype, elements, "the buffer");
      gradients_ = make_gradient_exchange(settings.device.allreduce, backend, communicator);
    } else {
      buffer_ = zeros(backend, settings.dtype, {elements});
      direct_.emplace(backend, communicator);
    }
    if (settings.compare_mpi || !backend.info().host_memory) {
      on_host_ = backend.allocate_pinned(settings.dtype, buffer_.shape());
    }
  }

  /// `count` is the length of a block.
  CollectiveTiming measure(int64_t count) {
    elements_ = count * block_count(settings_.kind, position_.ranks);
    spacing_ = round_up(buffers_of(settings_.kind) * elements_, 64);
    per_round_ = std::clamp<int64_t>(round_bytes / element_bytes_ / spacing_, 1, max_per_round);
    label_ = concat("the ", name_of(settings_.kind), " of ",
                    counted(elements_ * element_bytes_, "byte"));
    wrong_ = 0;
    std::vector<double> ours;
    std::vector<double> theirs;
    for (int64_t round = -settings_.warmup; round < settings_.iterations; ++round) {
      const KnownCollective& known = known_[round & 1];
      const double own = time_ours(known);
      const double other = settings_.compare_mpi ? time_mpi(known) : 0;
      if (round < 0) continue;
      ours.push_back(own);
      theirs.push_back(other);
    }
    communicator_.allreduce(Tensor::borrow(&wrong_, DType::int64, {1}), "counting wrong results");
    CollectiveTiming timing{.kind = settings_.kind,
                            .root = settings_.root,
                            .count = count,
                            .dtype = settings_.dtype,
                            .ranks = position_.ranks,
                            .seconds = median_round(ours),
                            .wrong = wrong_};
    if (settings_.compare_mpi) timing.mpi_seconds = median_round(theirs);
    return timing;
  }

 private:
  KnownCollective known(uint64_t variant) const {
    return {settings_.kind, settings_.dtype, position_, static_cast<int>(settings_.root), variant};
  }

  double median_round(std::vector<double> seconds) {
    const std::vector<double> all = of_every_rank(seconds, communicator_);
    std::vector<double> ranks(position_.ranks);
    for (size_t round = 0; round < seconds.size(); ++round) {
      for (size_t rank = 0; rank < ranks.size(); ++rank)
        ranks[rank] = all[rank * seconds.size() + round];
      const std::array by_choice{ranks[0],
                                 std::reduce(ranks.begin(), ranks.end()) / position_.ranks,
                                 std::ranges::min(ranks), std::ranges::max(ranks)};
      seconds[round] = by_choice.at(static_cast<size_t>(settings_.round_time));
    }
    return median(seconds);
  }

  void run(const CollectiveOperands& part) {
    const auto& [values, results] = part;
    const CollectiveKind kind = settings_.kind;
    if (kind == broadcast)
      return direct_->broadcast(values, static_cast<int>(settings_.root), label_);
    if (kind == alltoall) return direct_->alltoall(values, results, label_);
    if (kind == sendrecv) {
      return direct_->sendrecv(values, position_.ahead(1), results, position_.ahead(-1), label_);
    }
    using Pattern = GradientExchange::Pattern;
    const Pattern reduction = kind == allreduce ? Pattern::allreduce : Pattern::reduce_scatter;
    gradients_->start(reduces(kind) ? reduction : Pattern::allgather, values, label_);
    gradients_->finish();
    if (backend_.info().host_memory) return;
    gradients_->drain();
    synchronize(backend_);
  }

  double time_ours(const KnownCollective& known) {
    const bool on_cpu = backend_.info().host_memory;
    const Tensor& reachable = on_cpu ? buffer_ : on_host_;
    const Shape used{(per_round_ - 1) * spacing_ + buffers_of(settings_.kind) * elements_};
    const auto copy = [&](const Tensor& from, const Tensor& to) {
      if (on_cpu) return;
      backend_.copy(from.slice(0, used), to.slice(0, used), Stream::compute);
      synchronize(backend_);
    };
    for (const CollectiveOperands& part : parts_of(reachable)) known.fill(part);
    copy(on_host_, buffer_);
    const double seconds = time_each(buffer_, [&](const CollectiveOperands& part) { run(part); });
    copy(buffer_, on_host_);
    for (const CollectiveOperands& part : parts_of(reachable)) wrong_ += known.count_wrong(part);
    return seconds;
  }

  double time_mpi(const KnownCollective& known) {
    for (const CollectiveOperands& part : parts_of(on_host_)) known.fill(part);
    const double seconds = time_each(
        on_host_, [](const CollectiveOperands& part) { plain_mpi_allreduce(part.values); });
    for (const CollectiveOperands& part : parts_of(on_host_)) wrong_ += known.count_wrong(part);
    return seconds;
  }

  double time_each(const Tensor& memory,
                   const std::function<void(const CollectiveOperands&)>& collective) {
    const std::vector<CollectiveOperands> parts = parts_of(memory);
    // Two barriers, because a rank that waited long at the first may have been asleep.
    for (int twice = 0; twice < 2; ++twice) communicator_.barrier("the start of a round");
    const Stopwatch watch;
    for (const CollectiveOperands& part : parts) collective(part);
    return watch.seconds() / static_cast<double>(per_round_);
  }

  std::vector<CollectiveOperands> parts_of(const Tensor& memory) const {
    const int64_t to_results = is_in_place(settings_.kind) ? 0 : elements_;
    std::vector<CollectiveOperands> parts(static_cast<size_t>(per_round_));
    for (int64_t at = 0; at < per_round_; ++at) {
      parts[at] = {memory.slice(at * spacing_, {elements_}),
                   memory.slice(at * spacing_ + to_results, {elements_})};
    }
    return parts;
  }

  const CollectiveBenchmarkSettings& settings_;
  Backend& backend_;
  Communicator& communicator_;
  RingPosition position_;
  int64_t element_bytes_;
  /// Rounds alternate between the two, so that a stale result from the previous round is detected.
  std::array<KnownCollective, 2> known_;
  Tensor buffer_;
  Tensor on_host_;
  // The collective uses one of these two.
  std::unique_ptr<GradientExchange> gradients_;
  std::optional<DirectExchange> direct_;

  std::string label_;
  int64_t elements_ = 0;
  int64_t spacing_ = 0;
  int64_t per_round_ = 1;
  int64_t wrong_ = 0;
};

/// The bytes of the shortest message, which has one element in each block.
int64_t shortest_message(const CollectiveBenchmarkSettings& settings, int ranks) {
  return static_cast<int64_t>(size_of(settings.dtype)) * block_count(settings.kind, ranks);
}

void check(const CollectiveBenchmarkSettings& settings, int ranks) {
  const int64_t each = shortest_message(settings, ranks);
  if (settings.max_bytes < std::max(settings.min_bytes, each)) {
    refuse("--maxbytes (-e) is ", settings.max_bytes, ", but must be at least ",
           settings.min_bytes > each ? "--minbytes (-b), " : "one element in each block, ",
           std::max(settings.min_bytes, each), ".");
  }
  if (ranks == 1) {
    refuse(
        "a collective needs several ranks. Start it with mpirun or srun, or pass -g with the "
        "number of this node's GPUs.");
  }
  if (settings.root >= ranks)
    refuse("--root (-r) is ", settings.root, ", but the last rank is ", ranks - 1, ".");
  if (reduces(settings.kind) && ranks > KnownSum::max_ranks(settings.dtype)) {
    refuse("sums of ", name_of(settings.dtype), " over ", ranks,
           " ranks are too coarse to check. Use --datatype=float.");
  }
  if (settings.compare_mpi && settings.max_bytes / each > 1 << 30) {
    refuse("--compare_mpi takes at most 2^30 elements at once. Lower --maxbytes.");
  }
}

void check_memory(const CollectiveBenchmarkSettings& settings, const DeviceInfo& device,
                  int ranks) {
  const auto bytes = static_cast<double>(settings.max_bytes * buffers_of(settings.kind));
  const double on_host = bytes * ranks * (device.host_memory && settings.compare_mpi ? 2 : 1);
  const bool fits_gpu = device.host_memory || bytes <= static_cast<double>(device.memory_bytes);
  if (fits_gpu && on_host <= host_memory_limit()) return;
  refuse("--maxbytes (-e) is ", byte_size(static_cast<double>(settings.max_bytes)),
         is_in_place(settings.kind) ? "" : " for each of two buffers", ", but ",
         fits_gpu ? concat("this node has ", byte_size(host_memory_limit()), " of memory for ",
                           counted(ranks, "rank"))
                  : "the GPU has " + byte_size(static_cast<double>(device.memory_bytes)),
         ". Lower it.");
}

}  // namespace

void benchmark_collective(const CollectiveBenchmarkSettings& settings, Communicator& communicator,
                          const std::function<void(const CollectiveTiming&)>& report) {
  communicator.together("checking the sizes", [&] { check(settings, communicator.size()); });
  refuse_disagreement(communicator, {{"the collective", name_of(settings.kind)},
                                     {"--minbytes", concat(settings.min_bytes)},
                                     {"--maxbytes", concat(settings.max_bytes)},
                                     {"--stepfactor", concat(settings.step_factor)},
                                     {"--stepbytes", concat(settings.step_bytes.value_or(0))},
                                     {"--datatype", concat(name_of(settings.dtype))},
                                     {"--root", concat(settings.root)},
                                     {"--compare_mpi", concat(settings.compare_mpi)},
                                     {"--allreduce", name_of(settings.device.allreduce)}});
  Log log(communicator.rank() == 0);
  const OpenDevice device = open_unchecked_device(settings.device, communicator, log);
  communicator.together("checking the memory", [&] {
    check_memory(settings, device.backend->info(), communicator.local_size());
  });
  Rounds rounds(settings, *device.backend, communicator);
  const int64_t shortest = shortest_message(settings, communicator.size());
  const auto element_bytes = static_cast<int64_t>(size_of(settings.dtype));
  for (int64_t cycle = 0; cycle < settings.cycles; ++cycle) {
    const int64_t first = std::max(settings.min_bytes, element_bytes);
    for (int64_t bytes = first;;) {
      // The sizes that are too small for the blocks share one row.
      const int64_t count = bytes / shortest;
      if (bytes == first || count > 1 || (count == 1 && first >= shortest)) {
        report(rounds.measure(std::max<int64_t>(count, 1)));
      }
      if (settings.step_bytes ? *settings.step_bytes > settings.max_bytes - bytes
                              : settings.step_factor > settings.max_bytes / bytes) {
        break;
      }
      bytes = settings.step_bytes ? bytes + *settings.step_bytes : bytes * settings.step_factor;
    }
  }
}

}  // namespace ringtrain
