#include "ringtrain/parallel/timings.h"

#include <algorithm>

#include "ringtrain/comm/texts.h"

namespace ringtrain {

std::vector<double> of_every_rank(const std::vector<double>& own, Communicator& communicator) {
  std::vector<double> all(own.size() * communicator.size());
  std::ranges::copy(own, all.begin() + std::ssize(own) * communicator.rank());
  communicator.wait(communicator.start_allgather(Buffer(all).tensor(), "timings"));
  return all;
}

std::vector<double> gather_timings(const std::vector<double>& own, Communicator& communicator) {
  const std::string bytes(reinterpret_cast<const char*>(own.data()), own.size() * sizeof(double));
  const std::string gathered = join(gather_texts(communicator, bytes, "timings"), "");
  std::vector<double> all(gathered.size() / sizeof(double));
  std::ranges::copy(gathered, reinterpret_cast<char*>(all.data()));
  return all;
}

std::vector<double> largest(const std::vector<double>& own, Communicator& communicator) {
  std::vector<double> result = own;
  communicator.allreduce(result, Reduction::max, "timings");
  return result;
}

}  // namespace ringtrain
