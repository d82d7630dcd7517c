#pragma once

#include <cstdint>

#include "ringtrain/comm/algorithms/allreduce_algorithm.h"

/// The choices of `auto`. They depend only on their arguments, so they are the same on every rank
/// and in every run.
namespace ringtrain {

/// Chooses the all-reduce for ranks that share no memory. Between nodes, `bytes` is what all rails
/// sum together, because they share the node's link.
AllreduceAlgorithm choose_by_messages(int64_t bytes, int ranks);

/// Whether an all-gather of `bytes` in all should use Bruck's algorithm instead of the ring.
bool prefers_bruck(int64_t bytes, int ranks);

}  // namespace ringtrain
