#pragma once

#include "ringtrain/nn/block_map.h"

namespace ringtrain {

/// Parameters that lie end to end, are gathered together, and are cut into one shard per rank.
/// FSDP calls this a flat parameter.
struct FlatParameter {
  struct Member {
    Parameter* parameter;
    int64_t start;
    int64_t end;  ///< Including the padding behind it
  };

  bool is_frozen = false;
  DType dtype = DType::fp32;  ///< In which it is gathered
  std::vector<Member> members;

  int64_t elements = 0;
  int64_t weights_at = 0;    ///< In bytes, within the buffer of gathered weights
  int64_t gradients_at = 0;  ///< In elements, within the buffer of whole gradients
};

/// Divides a model into the units that full sharding gathers, and places them in two buffers.
///
/// A block's unit has the matrices that only this block uses. The even blocks take turns in one
/// part of each buffer and the odd blocks in another, so that one can compute while its neighbour
/// is in transit. The root has everything else, and a place of its own for the whole step. That
/// includes all gains and biases, which are too small to be worth a collective per block.
struct ShardLayout {
  using Unit = std::vector<FlatParameter>;

  ShardLayout(Parameters& parameters, const BlockMap& map, DType compute, int shards);

  Unit root;
  std::vector<Unit> blocks;

  int64_t gathered_bytes = 0;
  int64_t whole_gradients = 0;    ///< In elements
  int64_t trained_per_shard = 0;  ///< In elements
  int64_t frozen_shard_bytes = 0;
  /// In bf16, the root's fp32 weights also have a rounded copy, of this many elements.
  int64_t rounded_copy = 0;
};

}  // namespace ringtrain
