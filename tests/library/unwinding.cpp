// Exceptions that propagate while a collective is in flight.
#include <unistd.h>

#include <map>

#include "library/array.h"
#include "library/checks.h"

namespace library_test {
namespace {

using namespace ringtrain;

struct BadBatch : std::runtime_error {
  BadBatch() : std::runtime_error("a bad batch") {}
};

Array<float> filled(size_t count, int value) {
  return Array(std::vector<float>(count, static_cast<float>(value)));
}

Pending start_sum(Communicator& world, const std::vector<Array<float>>& arrays) {
  if (arrays.size() == 1) {
    return world.allreduce_async(arrays[0].buffer(), Reduction::sum, "values");
  }
  std::vector<Buffer> group;
  group.reserve(arrays.size());
  for (const Array<float>& array : arrays) group.push_back(array.buffer());
  return world.grouped_allreduce_async(group, Reduction::sum, "values");
}

/// Returns the arrays if `keep` is set. Otherwise the exception frees them.
std::vector<Array<float>> drop_sum(Communicator& world, size_t parts, size_t count, bool throws,
                                   bool keep) {
  std::vector<Array<float>> kept;
  try {
    std::vector<Array<float>> arrays;
    while (arrays.size() < parts) arrays.push_back(filled(count, 1));
    if (keep) kept = arrays;
    const Pending pending = start_sum(world, arrays);
    if (throws) throw BadBatch();
    return kept;
  } catch (const BadBatch&) {
    return kept;
  }
}

void check_dropped_sum(Communicator& world, size_t parts, size_t count, bool throws) {
  for (const Array<float>& array : drop_sum(world, parts, count, throws, /*keep=*/true)) {
    require(array.bytes() == filled(count, world.size()).bytes(), "a dropped sum of ", count,
            " values is not complete");
  }
  drop_sum(world, parts, count, throws, /*keep=*/false);
  const Array unrelated = filled(count, 7);  // It is likely to reuse the freed memory.
  world.barrier("after the exception");
  require(unrelated.bytes() == filled(count, 7).bytes(), "a dropped sum of ", count,
          " values wrote to freed memory");
}

void catch_everywhere(Communicator& world) {
  // On the host, these go through the mailbox, in a few segments, and in more segments than can be
  // in flight. NCCL treats all sizes alike.
  std::vector<size_t> counts{10, 20'000};
  if (!arrays_are_on_gpu()) counts.push_back(2'500'000);
  for (const bool throws : {true, world.rank() == 1}) {
    for (const size_t parts : {1, 3}) {
      for (const size_t count : counts) check_dropped_sum(world, parts, count, throws);
    }
  }
}

}  // namespace

void throw_while_pending(Communicator& world, const std::string& name) {
  if (name == "caught") return catch_everywhere(world);
  const std::vector arrays{filled(20'000, 1)};
  start_sum(world, arrays).wait();  // The first call on a GPU waits for every rank.
  if (world.rank() == 1) {
    const Pending pending = start_sum(world, arrays);
    throw BadBatch();
  }
  const std::map<std::string, std::function<void()>> other_ranks{
      {"takes_part", [&] { start_sum(world, arrays).wait(); }},
      {"skips_it", [&] { world.barrier("the next epoch"); }},
      {"fails_first", [] { fail("no such file"); }},
      {"never_arrives", [] { pause(); }}};
  other_ranks.at(name)();
}

}  // namespace library_test
