#include "ringtrain/bench/known_collective.h"

namespace ringtrain {

using enum CollectiveKind;

// Where nothing is summed, the known numbers are the terms of a sum over one rank.
KnownCollective::KnownCollective(CollectiveKind kind, DType dtype, RingPosition position, int root,
                                 uint64_t variant)
    : kind_(kind),
      position_(position),
      root_(root),
      known_(dtype, reduces(kind) ? position.rank : 0, reduces(kind) ? position.ranks : 1, variant),
      wrong_(dtype, 0, 1, ~variant) {}

Tensor KnownCollective::block(const Tensor& message, int rank) const {
  const int64_t count = message.elements() / position_.ranks;
  return message.slice(rank * count, {count});
}

void KnownCollective::fill(const CollectiveOperands& operands) const {
  const auto& [values, results] = operands;
  const int rank = position_.rank;
  if (reduces(kind_)) return known_.fill(values);
  wrong_.fill(results);
  if (kind_ == allgather) known_.fill(block(values, rank), start_of(rank, 0));
  if (kind_ == broadcast && rank == root_) known_.fill(values);
  if (kind_ == sendrecv) known_.fill(values, start_of(rank, 0));
  if (kind_ != alltoall) return;
  for (int to = 0; to < position_.ranks; ++to) known_.fill(block(values, to), start_of(rank, to));
}

int64_t KnownCollective::count_wrong(const CollectiveOperands& operands) const {
  const Tensor& results = operands.results;
  const int rank = position_.rank;
  if (kind_ == allreduce || kind_ == broadcast) return known_.count_wrong(results);
  if (kind_ == sendrecv) return known_.count_wrong(results, start_of(position_.ahead(-1), 0));
  if (kind_ == reducescatter) {
    const Tensor own = block(results, rank);
    return known_.count_wrong(own, rank * own.elements());
  }
  int64_t wrong = 0;
  for (int from = 0; from < position_.ranks; ++from) {
    wrong += known_.count_wrong(block(results, from), start_of(from, kind_ == alltoall ? rank : 0));
  }
  return wrong;
}

}  // namespace ringtrain
