#include "ringtrain/backends/cpu/openmp.h"

#include <omp.h>
#include <sched.h>

#include <algorithm>
#include <vector>

namespace ringtrain::cpu {

void run_on_threads(int threads, int shares, const std::function<void(int share)>& work) {
  // OpenMP ends the threads that a smaller region leaves out, so always ask for all of them.
#pragma omp parallel for num_threads(threads) schedule(static, 1)
  for (int share = 0; share < shares; ++share) work(share);
}

void unbind_threads(int threads) {
  std::vector<int> processors;
  for (int place = 0; place < omp_get_num_places(); ++place) {
    const size_t known = processors.size();
    processors.resize(known + omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, processors.data() + known);
  }
  if (processors.empty()) return;
  std::vector<cpu_set_t> sets(std::ranges::max(processors) / CPU_SETSIZE + 1);
  const size_t bytes = sets.size() * sizeof(cpu_set_t);
  for (const int processor : processors) CPU_SET_S(processor, bytes, sets.data());
  run_on_threads(threads, threads, [&](int) { sched_setaffinity(0, bytes, sets.data()); });
}

}  // namespace ringtrain::cpu
