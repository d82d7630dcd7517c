#pragma once

#include "ringtrain/backends/cpu/openmp.h"
#include "ringtrain/backends/cpu/processor.h"
#include "ringtrain/backends/cpu/thread_scratch.h"
#include "ringtrain/device/backend.h"
#include "ringtrain/device/ops/op.h"

namespace ringtrain::cpu {

using namespace ops;

/// What kernels run on.
struct Resources {
  Backend& memory;
  int threads;
  VectorLevel vectors;
  ThreadScratch& scratch;
};

struct Loop {
  int64_t items = 0;
  int64_t elements_per_item = 1;  ///< Roughly; a short loop is not worth waking threads for
  int64_t scratch = 0;            ///< Floats that each thread needs
};

/// One thread's share of a loop.
struct Part {
  int index;
  int64_t begin;
  int64_t end;
  float* scratch;
};

/// The threads that share one loop. The shares depend only on the loop and the thread count, and
/// partial sums are added in their order, so results do not depend on timing.
class Team {
 public:
  Team(const Resources& resources, const Loop& loop);

  int size() const { return size_; }

  /// Calls kernel(Part) for each share, vectorised. There is one share even of no items.
  template <class Kernel>
  void run(const Kernel& kernel) const {
    run_plain([&](const Part& share) {
      run_vectorised(resources_.vectors, [&, share](auto /*lanes*/) { kernel(share); });
    });
  }

  /// The same, for a kernel that vectorises its own parts.
  template <class Kernel>
  void run_plain(const Kernel& kernel) const {
    const auto run_part = [&](int index) {
      const FlushDenormals flush;
      kernel(part(index));
    };
    if (size_ == 1) return run_part(0);
    run_on_threads(resources_.threads, size_, std::cref(run_part));
  }

  /// Adds every share's first `count` floats of scratch into the first share's, and returns those.
  const float* add_up(int64_t count) const;

 private:
  Part part(int index) const;

  const Resources& resources_;
  int size_;
  int64_t items_;
  std::shared_ptr<const ThreadScratch::Buffers> scratch_;
};

/// Writes or adds fp32 values to a whole destination, which may be absent.
void store(const float* values, const Destination& to);

}  // namespace ringtrain::cpu
