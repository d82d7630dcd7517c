#include "ringtrain/comm/async/call.h"

#include <algorithm>

#include "ringtrain/comm/transport/transport.h"
#include "ringtrain/core/error.h"

namespace ringtrain {
namespace {

std::string describe_operation(const Call& call) {
  using enum Call::Kind;
  const Tensor& whole = call.kind == reduce_scatter ? call.input : call.output;
  const std::string values = counted(whole.elements(), concat(name_of(whole.dtype()), " value"));
  switch (call.kind) {
    case allreduce:
      return concat("allreduce (", name_of(call.reduction), ") of ", values);
    case adasum:
      return concat("Adasum of ", values);
    case broadcast:
      return concat("broadcast of ", values, " from rank ", call.peer);
    case allgather:
      return concat("allgather of ", values);
    case reduce_scatter:
      return concat("reduce-scatter (", name_of(call.reduction), ") of ", values);
    case alltoall:
      return concat("alltoall of ", name_of(whole.dtype()), " values");
    case send:
      return concat("send of ", values, " to rank ", call.peer);
    case receive:
      return concat("receive of ", values, " from ",
                    call.peer == Route::any_peer ? "any rank" : concat("rank ", call.peer));
    case barrier:
      return "barrier";
    case join:
      return "join";
    case finish:
      break;
  }
  return "shutdown";
}

void validate_blocks(const Call& call, const char* role, const Tensor& values,
                     std::span<const int64_t> offsets, int ranks) {
  if (std::ssize(offsets) == ranks + 1 && std::ranges::is_sorted(offsets) &&
      offsets.back() == values.elements()) {
    return;
  }
  refuse(call.name, ": the ", role, " has ", counted(values.elements(), "value"),
         ", which is not the sum of one block for each of the ", counted(ranks, "rank"), '.');
}

void validate_own_block(const Call& call, const char* role, const Tensor& values,
                        std::span<const int64_t> offsets, int rank) {
  const int64_t count = offsets[rank + 1] - offsets[rank];
  if (values.elements() == count) return;
  refuse(call.name, ": the ", role, " has ", counted(values.elements(), "value"),
         ", but this rank's block has ", count, '.');
}

void validate_peer(const Call& call, int rank, int ranks) {
  if (call.kind == Call::Kind::receive && call.peer == Route::any_peer && ranks > 1) {
    if (call.on_gpu()) refuse(call.name, ": NCCL cannot receive from any rank. Name the sender.");
  } else if (call.peer < 0 || call.peer >= ranks) {
    refuse(call.name, ": there is no rank ", call.peer, " in a group of ", ranks, '.');
  } else if (call.is_message() && call.peer == rank) {
    refuse(call.name, ": a rank cannot exchange a message with itself.");
  }
}

void validate_for_nccl(const Call& call, int ranks) {
  using enum Call::Kind;
  if (call.kind == adasum) refuse(call.name, ": Adasum takes arrays in host memory.");
  if ((call.kind == allreduce || call.kind == reduce_scatter) &&
      call.output.dtype() == DType::int16) {
    refuse(call.name, ": NCCL cannot reduce int16 values. Convert them to int32.");
  }
  if (call.kind != reduce_scatter) return;
  for (int rank = 0; rank <= ranks; ++rank) {
    if (call.input_offsets[rank] == rank * call.input_offsets[1]) continue;
    refuse(call.name,
           ": NCCL's reduce-scatter needs blocks of equal size. Pad the array, or use "
           "an all-reduce.");
  }
}

}  // namespace

std::string Call::describe() const {
  return concat(describe_operation(*this), shape.empty() ? "" : ", ", shape,
                on_gpu() ? " on GPUs" : "");
}

void Call::validate(int rank, int ranks) const {
  if (is_message() || kind == Kind::broadcast) validate_peer(*this, rank, ranks);
  if (kind == Kind::reduce_scatter || kind == Kind::alltoall) {
    validate_blocks(*this, "input", input, input_offsets, ranks);
  }
  if (kind == Kind::allgather || kind == Kind::alltoall) {
    validate_blocks(*this, "output", output, output_offsets, ranks);
  }
  if (kind == Kind::allgather) validate_own_block(*this, "input", input, output_offsets, rank);
  if (kind == Kind::reduce_scatter)
    validate_own_block(*this, "output", output, input_offsets, rank);
  if (on_gpu()) validate_for_nccl(*this, ranks);
}

}  // namespace ringtrain
