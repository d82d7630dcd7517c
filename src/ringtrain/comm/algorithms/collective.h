#pragma once

#include <span>

#include "ringtrain/comm/algorithms/signature.h"
#include "ringtrain/comm/algorithms/sum.h"
#include "ringtrain/comm/buffer.h"
#include "ringtrain/comm/host_threads.h"

namespace ringtrain {

/// The arguments of one collective.
struct Collective {
  Signature signature;
  Tensor values;
  /// The element at which each rank's block begins, followed by the end of the last block. If it is
  /// empty, the values are divided evenly.
  std::span<const int64_t> offsets;
  /// Where an all-to-all puts what it receives. Every other collective works in place.
  const Blocks* results = nullptr;
  const HostThreads* threads = nullptr;  ///< Null for the calling thread alone
  /// Each local rank's copy of the values, if they are in a shared buffer.
  Strided copies;
  /// Whether the values pass through the node's Staging.
  bool staged = false;
  /// The all-reduce that the rails of `shared_memory` use. It can be set to compare the choices.
  AllreduceAlgorithm between_nodes = AllreduceAlgorithm::automatic;
};

}  // namespace ringtrain
