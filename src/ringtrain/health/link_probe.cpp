#include "ringtrain/health/link_probe.h"

#include <algorithm>
#include <limits>

#include "ringtrain/core/clock.h"
#include "ringtrain/device/transfer.h"
#include "ringtrain/job/launcher.h"

namespace ringtrain {

LinkMeter::LinkMeter(Backend& backend, Communicator& communicator)
    : communicator_(communicator), exchange_(backend, communicator) {
  // NCCL needs larger messages than MPI to reach its full bandwidth.
  const int64_t mebibytes =
      backend.info().host_memory
          ? 16
          : std::min<int64_t>(128, static_cast<int64_t>(backend.info().memory_bytes >> 25));
  communicator.together("allocating the buffer for links", [&] {
    const Tensor values = backend.allocate(DType::fp32, {mebibytes << 18});
    backend.fill_zero(values);
    synchronize(backend);
    buffer_ = values.view_bytes(0, DType::uint8, {mebibytes << 20});
  });
}

std::vector<LinkTiming> LinkMeter::measure(const PairRound& round) {
  const int rank = communicator_.rank();
  // Each rank fills in only what it has timed, so a sum gives every rank all results.
  std::vector<double> results(3 * round.size());
  communicator_.barrier("the start of a round of links");
  for (size_t at = 0; at < round.size(); ++at) {
    const auto [first, second] = round[at];
    if (rank != first && rank != second) continue;
    peer_ = first + second - rank;
    label_ = "the link to " + describe_rank(peer_, communicator_.hosts()[peer_]);
    const double latency = measure_latency(rank == first);
    if (rank == first) {
      results[3 * at] = time_sending();
      serve_sender();
      results[3 * at + 2] = latency;
    } else {
      serve_sender();
      results[3 * at + 1] = time_sending();
    }
  }
  communicator_.allreduce(results, "the end of a round of links");
  std::vector<LinkTiming> timings(round.size());
  for (size_t at = 0; at < round.size(); ++at) {
    timings[at] = {round[at], results[3 * at], results[3 * at + 1], results[3 * at + 2]};
  }
  return timings;
}

// The first round trip also makes the connection.
double LinkMeter::measure_latency(bool leads) {
  constexpr int round_trips = 20;
  constexpr int64_t bytes = 8;
  double fastest = std::numeric_limits<double>::max();
  for (int trip = 0; trip < round_trips; ++trip) {
    const Stopwatch watch;
    transfer(bytes, leads);
    transfer(bytes, !leads);
    fastest = std::min(fastest, watch.seconds());
  }
  return fastest / 2;
}

// The size doubles until a transfer takes long enough, so a sick link costs no more time than a
// healthy one. The first transfer of the final size is not counted: a rate limiter may have let a
// burst through, or TCP's window may still have been growing.
double LinkMeter::time_sending() {
  constexpr double min_seconds = 0.02;
  constexpr size_t transfers = 3;
  int64_t bytes = 64 << 10;
  std::vector<double> seconds;
  while (seconds.size() < transfers) {
    const Stopwatch watch;
    tell(bytes);
    transfer(bytes, true);
    hear();  // A send may complete while its data is still on the way.
    seconds.push_back(watch.seconds());
    if (seconds.back() >= min_seconds) continue;
    bytes *= seconds.back() < min_seconds / 4 ? 4 : 2;
    seconds.clear();
  }
  tell(0);
  return static_cast<double>(bytes) / *std::min_element(seconds.begin() + 1, seconds.end());
}

void LinkMeter::serve_sender() {
  while (const int64_t bytes = hear()) {
    transfer(bytes, false);
    tell(bytes);
  }
}

void LinkMeter::transfer(int64_t bytes, bool sends) {
  for (; bytes > 0; bytes -= buffer_.elements()) {
    const Tensor part = buffer_.slice(0, {std::min(bytes, buffer_.elements())});
    exchange_.sendrecv(sends ? part : Tensor(), peer_, sends ? Tensor() : part, peer_, label_);
  }
}

void LinkMeter::tell(int64_t number) {
  communicator_.sendrecv(Buffer(&number, 1).tensor(), peer_, {}, peer_, label_);
}

int64_t LinkMeter::hear() {
  int64_t number = 0;
  communicator_.sendrecv({}, peer_, Buffer(&number, 1).tensor(), peer_, label_);
  return number;
}

}  // namespace ringtrain
