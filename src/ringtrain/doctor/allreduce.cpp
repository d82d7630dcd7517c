#include <algorithm>

#include "ringtrain/core/clock.h"
#include "ringtrain/device/transfer.h"
#include "ringtrain/doctor/checks.h"
#include "ringtrain/parallel/exchange_memory.h"
#include "ringtrain/parallel/gradient_exchange.h"

namespace ringtrain {
namespace {

constexpr int64_t elements = int64_t{4} << 20;
constexpr int rounds = 5;
/// The period is prime, so that a misplaced segment is detected. It is small, so that fp32 sums are
/// exact.
constexpr int64_t period = 61;

float contribution(int64_t element, int rank, int round) {
  return static_cast<float>((element * (rank % 7 + 1) + rank + round) % period);
}

int64_t count_wrong(std::span<const float> sums, int ranks, int round) {
  std::array<float, period> expected{};
  for (int64_t element = 0; element < period; ++element) {
    for (int rank = 0; rank < ranks; ++rank)
      expected[element] += contribution(element, rank, round);
  }
  int64_t wrong = 0;
  for (size_t at = 0; at < sums.size(); ++at) wrong += sums[at] == expected[at % period] ? 0 : 1;
  return wrong;
}

}  // namespace

AllreduceCheck check_allreduce(Backend& backend, Allreduce allreduce, Communicator& communicator) {
  const bool by_nccl = !backend.info().host_memory && !goes_through_host(allreduce);
  const std::string route = by_nccl ? "NCCL" : "MPI";
  const std::string fix =
      by_nccl
          ? "Run again with NCCL_DEBUG=INFO, and try NCCL_P2P_DISABLE=1 and NCCL_IB_DISABLE=1 in "
            "turn. Until it is fixed, train with --allreduce=mpi."
          : "Run again over plain TCP (OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp), and tell the "
            "cluster's administrators.";
  communicator.set_stall_advice(fix);

  const Tensor bucket = allocate_for_exchange(backend, communicator, allreduce, DType::fp32,
                                              elements, "doctor's buffer");
  std::unique_ptr<GradientExchange> exchange;
  try {
    exchange = make_gradient_exchange(allreduce, backend, communicator);
  } catch (const SharedError& error) {
    return {Finding::from_message(Verdict::failure, error.what())};
  }
  std::vector<float> values(elements);
  std::array<double, rounds> seconds{};
  int64_t wrong = 0;
  for (int round = 0; round < rounds; ++round) {
    for (int64_t at = 0; at < elements; ++at)
      values[at] = contribution(at, communicator.rank(), round);
    write_tensor(backend, values.data(), bucket);
    communicator.barrier("starting doctor's all-reduce");
    const Stopwatch stopwatch;
    exchange->start(GradientExchange::Pattern::allreduce, bucket, "doctor's all-reduce");
    exchange->finish();
    exchange->drain();
    synchronize(backend);
    seconds[round] = stopwatch.seconds();
    read_tensor(backend, bucket, values.data());
    wrong += count_wrong(values, communicator.size(), round);
  }

  // The median leaves out the first round, which also makes the connections.
  std::ranges::sort(seconds);
  double median = seconds[rounds / 2];
  communicator.broadcast(Tensor::borrow(&median, DType::fp64, {1}), 0, "sharing the time");
  if (wrong > 0) {
    return {
        {Verdict::failure, concat(counted(wrong, "sum"), " came back wrong through ", route), fix}};
  }
  const double ranks = communicator.size();
  const auto bytes = static_cast<double>(bucket.bytes());
  const double bandwidth = bytes / median * 2 * (ranks - 1) / ranks;
  return {ok_finding(byte_size(bytes), " summed exactly through ", route,
                     ", at a bus bandwidth of ", fixed(bandwidth / 1e9, 2), " GB/s"),
          bandwidth};
}

}  // namespace ringtrain
