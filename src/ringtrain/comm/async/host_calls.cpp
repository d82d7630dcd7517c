#include "ringtrain/comm/async/host_calls.h"

#include <algorithm>
#include <cstring>
#include <list>
#include <map>
#include <numeric>

#include "ringtrain/comm/algorithms/signature.h"
#include "ringtrain/comm/algorithms/sum.h"
#include "ringtrain/comm/async/adasum.h"
#include "ringtrain/comm/host_memory.h"

namespace ringtrain {
namespace {

void copy(const Tensor& from, const Tensor& to) {
  if (from.elements() > 0 && from.raw() != to.raw())
    std::memmove(to.raw(), from.raw(), from.bytes());
}

Task allreduce(Communicator& communicator, const Call& call) {
  co_await finished(communicator,
                    communicator.start_allreduce(call.output, AllreduceAlgorithm::automatic,
                                                 call.name, call.reduction));
  if (call.reduction == Reduction::average) divide(call.output, communicator.size());
}

Task allgather(Communicator& communicator, const Call& call) {
  copy(call.input, block_of(call.output, call.output_offsets, communicator.rank()));
  co_await finished(communicator,
                    communicator.start_allgather(call.output, call.name, call.output_offsets));
}

Task reduce_scatter(Communicator& communicator, const Call& call) {
  // The algorithms work in place, but the input must stay as it is.
  const Tensor sums = allocate_on_host(call.input.dtype(), call.input.elements());
  copy(call.input, sums);
  co_await finished(communicator, communicator.start_reduce_scatter(
                                      sums, AllreduceAlgorithm::automatic, call.name,
                                      call.input_offsets, call.reduction));
  copy(block_of(sums, call.input_offsets, communicator.rank()), call.output);
  if (call.reduction == Reduction::average) divide(call.output, communicator.size());
}

/// A signature cannot hold the sizes of an all-to-all, which differ between the ranks.
Task compare_block_sizes(Communicator& communicator, const Call& call) {
  std::vector<int64_t> sent(communicator.size());
  for (int rank = 0; rank < communicator.size(); ++rank) {
    sent[rank] = call.input_offsets[rank + 1] - call.input_offsets[rank];
  }
  std::vector<int64_t> arriving = sent;
  Blocks results{Buffer(arriving).tensor(), std::vector<int64_t>(sent.size() + 1)};
  std::iota(results.offsets.begin(), results.offsets.end(), 0);
  const Tensor values = as_array(sent);
  co_await finished(communicator,
                    communicator.start_alltoall(values, results.offsets, results, call.name));
  const Placement& placement = communicator.transport().placement();
  for (int rank = 0; rank < communicator.size(); ++rank) {
    const int64_t expected = call.output_offsets[rank + 1] - call.output_offsets[rank];
    if (arriving[rank] == expected) continue;
    fail("the ranks disagree about ", call.name, ".\n", placement.describe(rank), " sends ",
         counted(arriving[rank], "value"), " to ", placement.describe(placement.rank),
         ", which expects ", grouped(expected), '.');
  }
}

Task alltoall(Communicator& communicator, const Call& call) {
  co_await compare_block_sizes(communicator, call);
  const int rank = communicator.rank();
  copy(block_of(call.input, call.input_offsets, rank),
       block_of(call.output, call.output_offsets, rank));
  const Blocks results{call.output, call.output_offsets};
  co_await finished(communicator, communicator.start_alltoall(call.input, call.input_offsets,
                                                              results, call.name));
}

Task wait_for(const Communicator& communicator, Communicator::Ticket ticket) {
  co_await finished(communicator, ticket);
}

}  // namespace

std::function<bool()> finished(const Communicator& communicator, Communicator::Ticket ticket) {
  return [&communicator, ticket] { return communicator.finished(ticket); };
}

Task transfer(Communicator& communicator, PointToPoint::Direction direction, Tensor values,
              int peer, int tag) {
  PointToPoint message(communicator.transport(), direction, values, peer, tag);
  const auto has_arrived = [&] {
    if (message.advance()) communicator.note_progress();
    return message.done();
  };
  co_await has_arrived;
}

Task run_on_hosts(Communicator& communicator, const Call& call) {
  switch (call.kind) {
    case Call::Kind::allreduce:
      return allreduce(communicator, call);
    case Call::Kind::adasum:
      return adasum(communicator, call);
    case Call::Kind::broadcast:
      return wait_for(communicator,
                      communicator.start_broadcast(call.output, call.peer, call.name));
    case Call::Kind::allgather:
      return allgather(communicator, call);
    case Call::Kind::reduce_scatter:
      return reduce_scatter(communicator, call);
    case Call::Kind::alltoall:
      return alltoall(communicator, call);
    case Call::Kind::barrier:
      return wait_for(communicator, communicator.start_barrier(call.name));
    case Call::Kind::finish:
      return wait_for(communicator, communicator.start_finish());
    default:
      fail(call.describe(), " is not a collective of this group");
  }
}

Task allreduce_together(Communicator& communicator, std::span<const SharedRequest> requests) {
  // Above this size, copying into a fused buffer and back costs more than the latency that it
  // saves.
  constexpr size_t max_fused_bytes = 256 << 10;
  std::map<Reduction, std::vector<Buffer>> small;
  std::list<Pending> pending;
  for (const SharedRequest& request : requests) {
    const Call& call = request->call;
    if (call.output.bytes() <= max_fused_bytes) {
      small[call.reduction].emplace_back(call.output);
    } else {
      pending.push_back(communicator.allreduce_async(call.output, call.reduction, call.name));
    }
  }
  for (const auto& [reduction, buffers] : small) {
    pending.push_back(communicator.grouped_allreduce_async(buffers, reduction, "fused tensors"));
  }
  const auto all_done = [&] {
    while (!pending.empty() && pending.front().done()) pending.pop_front();
    return pending.empty();
  };
  co_await all_done;
}

Task compare_on_hosts(Communicator& communicator, const Call& call) {
  std::string label = concat(call.name, ": ", call.describe());
  if (call.kind == Call::Kind::allgather) {
    label +=
        concat(", in blocks whose sizes hash to ", std::hex, digest_of("", call.output_offsets));
  }
  co_await finished(communicator, communicator.start_comparison(label));
  if (call.kind == Call::Kind::alltoall) co_await compare_block_sizes(communicator, call);
}

}  // namespace ringtrain
