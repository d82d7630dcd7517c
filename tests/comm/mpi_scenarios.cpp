// Jobs for test_world.py to start under a real launcher: mpi_scenarios SCENARIO [RANK]
// RANK is the one that misbehaves.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <map>

#include "comm/checked_sums.h"
#include "ringtrain/comm/world.h"
#include "ringtrain/core/clock.h"
#include "ringtrain/job/launcher.h"

namespace {

std::atomic<int64_t> allocations = 0;
std::atomic<size_t> max_allocation_bytes = SIZE_MAX;

}  // namespace

// Not inlined, or GCC would pair a `new` with free() and warn.
[[gnu::noinline]] void* operator new(size_t bytes) {
  ++allocations;
  if (bytes > max_allocation_bytes) throw std::bad_alloc();
  void* memory = std::malloc(std::max<size_t>(bytes, 1));
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*bytes*/) noexcept {
  std::free(memory);
}

namespace ringtrain {
namespace {

constexpr double short_timeout = 2;

void say(const Communicator& world, std::string_view text) {
  if (world.rank() == 0) std::cout << text << '\n';
}

void describe(Communicator& world, bool /*culprit*/) {
  const auto places =
      world.allgather(concat(world.local_rank(), '/', world.local_size()), "places");
  say(world, concat(join(places, " "), " on ", join(world.hosts(), " ")));
}

void sum_in_every_way(Communicator& world, bool /*culprit*/) {
  std::vector<CheckedSum<float>> sums;
  for (const int64_t count : {0, 1, 2, 1009, 347'146, 2'500'001}) {
    for (const auto algorithm : all_algorithms) sums.emplace_back(world, count, algorithm);
  }
  std::vector<int64_t> wrong{0};
  for (const auto& sum : sums) wrong[0] += sum.wrong();
  for (const auto algorithm : all_algorithms) {
    wrong[0] += CheckedSum<double>(world, 1009, algorithm).wrong();
    wrong[0] += CheckedSum<int32_t>(world, 1009, algorithm).wrong();
    wrong[0] += CheckedSum<int64_t>(world, 1009, algorithm).wrong();
  }
  require(wrong[0] == 0, wrong[0], " elements are wrong");
  say(world, "exact");
}

void sum_more_than_mpi_is_given_at_once(Communicator& world, bool /*culprit*/) {
  const CheckedSum<int64_t> sum(world, (int64_t{64} << 20) / 8 + 3, AllreduceAlgorithm::mpi);
  require(sum.wrong() == 0, "the sum is wrong");
  say(world, "exact");
}

/// Both ranks map the same few pages over and over, but for the ones around and past 2^31.
void broadcast_more_than_an_int_counts(Communicator& world, bool /*culprit*/) {
  constexpr int64_t block = int64_t{4} << 20;
  constexpr int64_t bytes = (int64_t{1} << 31) + 5;
  constexpr int access = PROT_READ | PROT_WRITE;
  auto* memory = static_cast<uint8_t*>(
      mmap(nullptr, bytes, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  const int pages = memfd_create("pages", 0);
  require(memory != MAP_FAILED && ftruncate(pages, block) == 0, "cannot map memory");
  for (int64_t offset = block; offset + 2 * block < bytes; offset += block) {
    require(mmap(memory + offset, block, access, MAP_SHARED | MAP_FIXED, pages, 0) != MAP_FAILED,
            "cannot map memory");
  }
  const std::array<int64_t, 4> marked{0, bytes - 6, bytes - 5, bytes - 1};
  for (const int64_t place : marked) memory[place] = world.rank() == 0 ? 1 + place % 251 : 0;
  world.broadcast(Tensor::borrow(memory, DType::uint8, {bytes}), 0, "much");
  for (const int64_t place : marked) require(memory[place] == 1 + place % 251, "lost byte ", place);
  say(world, "exact");
}

void count_allocations(Communicator& world, bool /*culprit*/) {
  std::vector<float> large(347'146);
  std::vector<float> small(3);
  const auto steps = [&] {
    const int64_t before = allocations;
    for (int step = 0; step < 20; ++step) {
      world.start_allreduce(tensor_of(large), AllreduceAlgorithm::ring, "a rather long label");
      world.allreduce(tensor_of(small), "another rather long label");
    }
    return allocations - before;
  };
  // How many requests are in flight at once depends on timing, so their table may grow late.
  const int64_t first = steps();
  say(world, concat(first, ' ', std::min({steps(), steps(), steps()})));
}

/// The floats are already in flight when the buffer that fuses the doubles cannot be allocated.
void run_out_of_memory_in_a_group(Communicator& world, bool /*culprit*/) {
  std::vector<float> floats(2'500'001, 1);
  std::vector<double> first(1 << 20);
  std::vector<double> second(1 << 20);
  max_allocation_bytes = first.size() * sizeof(double);
  try {
    world.grouped_allreduce({floats, first, second}, Reduction::sum, "a group");
  } catch (const std::bad_alloc&) {
    const bool finished = std::ranges::count(floats, world.size()) == std::ssize(floats);
    say(world, finished ? "finished" : "still in flight");
  }
  max_allocation_bytes = SIZE_MAX;
}

void throw_past_a_split_communicator(Communicator& world, bool /*culprit*/) {
  constexpr int64_t count = 2'500'001;
  std::weak_ptr<void> memory;
  try {
    const auto part = world.split(0);
    const std::shared_ptr<void> values = std::make_shared<float[]>(count);
    memory = values;
    // Rank 1 never takes part, so the sum is still in flight.
    if (world.rank() == 0) {
      part->start_allreduce({values, DType::fp32, {count}}, AllreduceAlgorithm::ring, "a bucket");
    }
    throw std::range_error("a bad batch");
  } catch (const std::range_error&) {
    say(world, memory.expired() ? "freed" : "kept");
  }
  world.barrier("after the exception");
}

void differ_in_size(Communicator& world, bool culprit, AllreduceAlgorithm algorithm) {
  CheckedSum<float>(world, culprit ? 200'000 : 100'000, algorithm).wrong();
}

void differ_in_operation(Communicator& world, bool culprit) {
  std::vector<float> values(10);
  culprit ? world.broadcast(tensor_of(values), 0, "weights")
          : world.allreduce(tensor_of(values), "loss");
}

void suffer(Communicator& world, bool culprit, int signal) {
  world.barrier("the start");
  world.set_stall_timeout(short_timeout);
  world.set_stall_advice("The last checkpoint is checkpoint-1000.h5.");
  if (culprit) std::raise(signal);
  std::vector<float> values(100'000);
  world.allreduce(tensor_of(values), "step 1200, bucket 2");
}

void work_long(Communicator& world, bool culprit) {
  world.barrier("the start");
  world.set_stall_timeout(short_timeout);
  for (const Stopwatch work; culprit && work.seconds() < 1.5 * short_timeout; usleep(50'000)) {
    world.keep_alive();
  }
  world.barrier("after the save");
}

void refuse_together(Communicator& world, bool culprit) {
  world.together("reading", [&] {
    if (culprit) refuse("no such file");
  });
}

void fail_alone(Communicator& world, bool culprit) {
  if (culprit) fail("disk on fire");
  world.barrier("never");
}

void refuse_everywhere(Communicator& world, bool /*culprit*/) {
  world.barrier("the start");
  refuse("no such flag");
}

void fail_amid_a_sum(Communicator& world, bool culprit) {
  const CheckedSum<float> sum(world, 2'500'001, AllreduceAlgorithm::ring);
  if (culprit) fail("disk on fire");
  sum.wrong();
}

const std::map<std::string, std::function<void(Communicator&, bool)>> scenarios{
    {"describe", describe},
    {"sums", sum_in_every_way},
    {"long_mpi_sum", sum_more_than_mpi_is_given_at_once},
    {"huge_broadcast", broadcast_more_than_an_int_counts},
    {"allocations", count_allocations},
    {"group_out_of_memory", run_out_of_memory_in_a_group},
    {"throw_past_split", throw_past_a_split_communicator},
    {"ring_sizes",
     [](auto& world, bool is) { differ_in_size(world, is, AllreduceAlgorithm::ring); }},
    {"mpi_sizes", [](auto& world, bool is) { differ_in_size(world, is, AllreduceAlgorithm::mpi); }},
    {"operations", differ_in_operation},
    {"stopped", [](auto& world, bool is) { suffer(world, is, SIGSTOP); }},
    {"killed", [](auto& world, bool is) { suffer(world, is, SIGKILL); }},
    {"long_work", work_long},
    {"refuse_together", refuse_together},
    {"fail_alone", fail_alone},
    {"refuse_everywhere", refuse_everywhere},
    {"fail_amid_a_sum", fail_amid_a_sum},
    {"exit_75", describe},
    {"never_starts", describe},
};

int run(const std::string& scenario, int culprit) {
  const bool never_starts = scenario == "never_starts";
  if (never_starts && detect_launcher().rank == culprit) pause();
  const int code = run_in_world(never_starts ? short_timeout : 120, [&](Communicator& world) {
    scenarios.at(scenario)(world, world.rank() == culprit);
    return scenario == "exit_75" ? exit_stopped : exit_done;
  });
  // As srun --kill-on-bad-exit does to the ranks that are not the first to exit.
  if (scenario == "exit_75") std::raise(SIGTERM);
  return code;
}

}  // namespace
}  // namespace ringtrain

int main(int count, char** words) {
  if (count < 2) return ringtrain::exit_bad_input;
  return ringtrain::run(words[1], count > 2 ? std::stoi(words[2]) : 0);
}
