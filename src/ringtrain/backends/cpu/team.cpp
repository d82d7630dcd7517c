#include "ringtrain/backends/cpu/team.h"

#include <algorithm>

#include "ringtrain/core/integers.h"

namespace ringtrain::cpu {
namespace {

// A few microseconds of work, which is what it costs to start and join a thread.
constexpr int64_t elements_worth_a_thread = 8192;
constexpr int64_t floats_per_cache_line = 16;

int threads_for(const Loop& loop, int threads) {
  const int64_t useful =
      std::min(loop.items, loop.items * loop.elements_per_item / elements_worth_a_thread);
  return static_cast<int>(std::clamp<int64_t>(useful, 1, threads));
}

}  // namespace

Team::Team(const Resources& resources, const Loop& loop)
    : resources_(resources),
      size_(threads_for(loop, resources.threads)),
      items_(loop.items),
      scratch_(loop.scratch > 0 ? resources.scratch.take(size_, loop.scratch) : nullptr) {}

Part Team::part(int index) const {
  return {.index = index,
          .begin = items_ * index / size_,
          .end = items_ * (index + 1) / size_,
          .scratch = scratch_ ? static_cast<float*>((*scratch_)[index].get()) : nullptr};
}

const float* Team::add_up(int64_t count) const {
  float* total = part(0).scratch;
  const Loop lines{divide_up(count, floats_per_cache_line), (size_ - 1) * floats_per_cache_line};
  Team(resources_, lines).run([&](const Part& share) {
    const int64_t end = std::min(share.end * floats_per_cache_line, count);
    for (int index = 1; index < size_; ++index) {
      const float* partial = part(index).scratch;
      for (int64_t at = share.begin * floats_per_cache_line; at < end; ++at)
        total[at] += partial[at];
    }
  });
  return total;
}

void store(const float* values, const Destination& to) {
  auto* target = to.tensor.data<float>();
  const int64_t count = to.tensor.elements();
  for (int64_t at = 0; at < count; ++at) target[at] = values[at] + (to.add ? target[at] : 0);
}

}  // namespace ringtrain::cpu
