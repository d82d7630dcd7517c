// NCCL between one process for each visible GPU, with fork() in place of MPI.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <set>
#include <thread>

#include "gpu_check/checks.h"
#include "ringtrain/backends/cuda/gpu_survey.h"
#include "ringtrain/backends/cuda/loaded/nccl_stream.h"
#include "ringtrain/core/clock.h"
#include "ringtrain/core/error.h"
#include "ringtrain/core/log.h"
#include "ringtrain/device/transfer.h"

namespace ringtrain::gpu_check {
namespace {

/// A zeroed value that this process shares with those that it forks.
template <class Value>
std::shared_ptr<Value> shared_with_children() {
  void* memory =
      mmap(nullptr, sizeof(Value), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  require(memory != MAP_FAILED, "cannot map shared memory");
  return {new (memory) Value{}, [](Value* value) { munmap(value, sizeof(Value)); }};
}

[[noreturn]] void be_rank(int rank, const std::function<void(int)>& body) {
  int code = exit_done;
  try {
    body(rank);
  } catch (const std::exception& error) {
    print_diagnostic(concat("rank ", rank, ": ", error.what()));
    code = exit_failed;
  }
  std::exit(code);
}

/// Runs body(rank) in a child for each rank; if one fails, it ends the others. Only children touch
/// CUDA, which does not survive a fork.
void in_children(int ranks, const std::function<void(int)>& body) {
  std::set<pid_t> children;
  bool failed = false;
  for (int rank = 0; rank < ranks && !failed; ++rank) {
    const pid_t child = fork();
    if (child == 0) be_rank(rank, body);
    failed = child < 0;
    if (!failed) children.insert(child);
  }
  while (!children.empty()) {
    if (failed) std::ranges::for_each(children, [](pid_t child) { kill(child, SIGKILL); });
    int status = 0;
    children.erase(wait(&status));
    failed = failed || status != 0;
  }
  require(!failed, "a rank failed");
}

/// Carries NCCL's id from rank 0 to the others.
class Mailbox {
 public:
  std::vector<std::byte> group_id(Backend& gpu, int rank) {
    if (rank == 0) {
      const std::vector<std::byte> id = gpu.new_group_id();
      require(id.size() <= bytes_.size(), "NCCL's id has grown to ", id.size(), " bytes");
      std::ranges::copy(id, bytes_.begin());
      size_ = id.size();
    }
    while (size_ == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return {bytes_.begin(), bytes_.begin() + size_};
  }

 private:
  std::array<std::byte, 1024> bytes_{};
  std::atomic<size_t> size_ = 0;
};

/// One rank's side of the checks.
class Member {
 public:
  Member(Backend& gpu, const CollectiveGroup& group)
      : gpu_(gpu), group_(group), collectives_(gpu.join_group(group)), event_(gpu.make_event()) {}

  void check_sum(int64_t count) {
    const int ranks = group_.ranks;
    const int sum_of_factors = ranks * (ranks + 1) / 2;
    check("an all-reduce", count, sum_of_factors,
          [&](const Tensor& values) { collectives_->allreduce(values, Reduction::sum); });
  }

  void check_broadcast(int64_t count) {
    const int root = group_.ranks - 1;
    check("a broadcast", count, root + 1,
          [&](const Tensor& values) { collectives_->broadcast(values, root); });
  }

  /// As `--strategy=sharded` does. Without the second, the other ranks' blocks would be no sums.
  void check_sum_in_halves(int64_t block) {
    const int ranks = group_.ranks;
    check("a reduce-scatter and an all-gather", block * ranks, ranks * (ranks + 1) / 2,
          [&](const Tensor& values) {
            collectives_->reduce_scatter(values, Reduction::sum);
            collectives_->allgather(values);
          });
  }

  /// Each rank sends to the next. With one GPU, it sends to itself.
  void check_sendrecv(int64_t count) {
    const int next = (group_.rank + 1) % group_.ranks;
    const int previous = (group_.rank + group_.ranks - 1) % group_.ranks;
    const Tensor received = gpu_.allocate(DType::fp32, {count});
    check("a send and a receive", count, previous + 1, [&](const Tensor& values) {
      collectives_->sendrecv(values, next, received, previous);
      gpu_.copy(received, values, Stream::collective);
    });
  }

  /// In bytes per second, as nccl-tests defines it.
  double bus_bandwidth(int64_t count) {
    constexpr int rounds = 10;
    const Tensor values = gpu_.allocate(DType::fp32, {count});
    gpu_.fill_zero(values);
    const auto reduce = [&](int times) {
      between_ops([&] {
        for (int round = 0; round < times; ++round) collectives_->allreduce(values, Reduction::sum);
      });
      synchronize(gpu_);
    };
    reduce(1);
    const Stopwatch stopwatch;
    reduce(rounds);
    return static_cast<double>(rounds * values.bytes()) / stopwatch.seconds() * 2 *
           (group_.ranks - 1) / group_.ranks;
  }

 private:
  /// Orders collectives after the ops so far and before later ones, as a training step does.
  void between_ops(const std::function<void()>& queue_collectives) {
    event_->record(Stream::compute);
    event_->delay(Stream::collective);
    queue_collectives();
    event_->record(Stream::collective);
    event_->delay(Stream::compute);
  }

  /// Each rank starts from a pattern times its rank plus one. Sums of these are exact.
  void check(const char* what, int64_t count, int expected_factor,
             const std::function<void(const Tensor&)>& collective) {
    std::vector<float> pattern(static_cast<size_t>(count));
    for (size_t index = 0; index < pattern.size(); ++index) {
      pattern[index] = static_cast<float>(index % 251 + 1);
    }
    const Tensor values = gpu_.allocate(DType::fp32, {count});
    gpu_.convert(to_device(gpu_, pattern, {count}), static_cast<float>(group_.rank + 1), {values});
    between_ops([&] { collective(values); });
    const auto found = to_host<float>(gpu_, values);
    for (size_t index = 0; index < pattern.size(); ++index) {
      const float expected = pattern[index] * static_cast<float>(expected_factor);
      require(found[index] == expected, what, " of ", count, " elements gave ", found[index],
              " at ", index, ", not ", expected);
    }
  }

  Backend& gpu_;
  CollectiveGroup group_;
  std::unique_ptr<DeviceCollectives> collectives_;
  std::unique_ptr<Event> event_;
};

std::string check_group(const Settings& settings, int ranks, bool ring_only) {
  const int64_t large = settings.small ? 100'003 : int64_t{16} << 20;
  const auto mailbox = shared_with_children<Mailbox>();
  const auto bandwidth = shared_with_children<double>();
  const auto meaningless = shared_with_children<bool>();
  in_children(ranks, [&](int rank) {
    const auto gpu = open_gpu(settings, {}, rank, ranks);
    Member member(*gpu, {mailbox->group_id(*gpu, rank), rank, ranks, ring_only});
    for (const int64_t count : {int64_t{1}, int64_t{1001}, large}) {
      member.check_sum(count);
      member.check_sum_in_halves(count);
      member.check_broadcast(count);
      member.check_sendrecv(count);
    }
    const double measured = member.bus_bandwidth(large);
    if (rank != 0) return;
    *bandwidth = measured;
    *meaningless = is_meaningless(settings, *gpu);
  });
  if (ranks == 1) return "with one GPU, nothing travels";
  return concat("bus bandwidth ", fixed(*bandwidth / 1e9, 1), " GB/s at ",
                byte_size(static_cast<double>(4 * large)),
                *meaningless ? " (meaningless: emulated or tiny)" : "");
}

/// The C++ half of the Python package's route, which needs no MPI. It finds the CUDA and the NCCL
/// that the plugin has loaded.
std::string check_loaded_libraries(const Settings& settings, int ranks) {
  const auto mailbox = shared_with_children<Mailbox>();
  in_children(ranks, [&](int rank) {
    const auto gpu = open_gpu(settings, {}, rank, ranks);
    const auto id_bytes = mailbox->group_id(*gpu, rank);
    loaded::NcclId id{};
    std::memcpy(id.data(), id_bytes.data(), id.size());
    const loaded::NcclStream nccl(rank, id, rank, ranks, settings.timeout_seconds);
    const Tensor values = to_device(*gpu, std::vector(1001, static_cast<float>(rank + 1)), {1001});
    synchronize(*gpu);
    const auto end = nccl.launch([&] { nccl.allreduce(values, Reduction::sum); });
    while (!end->reached()) nccl.fail_if_broken();
    const int sum = ranks * (ranks + 1) / 2;
    require(to_host<float>(*gpu, values) == std::vector(1001, static_cast<float>(sum)),
            "an all-reduce gave a wrong sum");
  });
  return "";
}

}  // namespace

int check_collectives(const Settings& settings) {
  const auto cards = shared_with_children<int>();
  in_children(1, [&](int /*rank*/) { *cards = static_cast<int>(survey_gpus().cards.size()); });
  const int ranks = std::max(*cards, 1);  // Without any, the one rank says why.
  Report report(settings);
  for (const bool ring_only : {false, true}) {
    report.run(concat("NCCL on ", counted(ranks, "GPU"), ring_only ? ", held to its ring" : ""),
               [&] { return check_group(settings, ranks, ring_only); });
  }
  report.run(concat("the Python package's NCCL calls on ", counted(ranks, "GPU")),
             [&] { return check_loaded_libraries(settings, ranks); });
  return report.exit_code();
}

}  // namespace ringtrain::gpu_check
