#include "ringtrain/parallel/shard_layout.h"

#include <algorithm>

#include "ringtrain/core/integers.h"

namespace ringtrain {
namespace {

void add_member(ShardLayout::Unit& unit, Parameter& parameter, DType dtype) {
  auto flat = std::ranges::find_if(unit, [&](const FlatParameter& other) {
    return other.is_frozen == parameter.is_frozen && other.dtype == dtype;
  });
  if (flat == unit.end()) flat = unit.insert(flat, {parameter.is_frozen, dtype});
  const int64_t start = flat->elements;
  flat->elements += round_up(parameter.stored_shape().elements(), Parameters::alignment);
  flat->members.push_back({&parameter, start, flat->elements});
}

}  // namespace

ShardLayout::ShardLayout(Parameters& parameters, const BlockMap& map, DType compute, int shards)
    : blocks(map.blocks) {
  for (auto* declared : {&parameters.all(), &parameters.frozen()}) {
    for (Parameter& parameter : *declared) {
      const bool is_rounded = parameter.is_matrix() && !parameter.needs_fp32 &&
                              (parameter.is_frozen || !map.read_in_fp32.contains(&parameter));
      const auto used = map.block_of.find(&parameter);
      const bool in_block =
          is_rounded && used != map.block_of.end() && used->second != outside_blocks;
      add_member(in_block ? blocks[used->second] : root, parameter,
                 is_rounded ? compute : DType::fp32);
    }
  }

  const auto place = [&](Unit& unit, int64_t weights_at, int64_t gradients_at) {
    for (FlatParameter& flat : unit) {
      flat.members.back().end = flat.elements =
          round_up(flat.elements, shards * Parameters::alignment);
      const auto bytes = static_cast<int64_t>(flat.elements * size_of(flat.dtype));
      flat.weights_at = std::exchange(weights_at, weights_at + bytes);
      if (flat.is_frozen) {
        frozen_shard_bytes += bytes / shards;
        continue;
      }
      flat.gradients_at = std::exchange(gradients_at, gradients_at + flat.elements);
      trained_per_shard += flat.elements / shards;
      if (flat.dtype != compute) rounded_copy += flat.elements;
    }
    gathered_bytes = std::max(gathered_bytes, weights_at);
    whole_gradients = std::max(whole_gradients, gradients_at);
  };
  place(root, 0, 0);
  for (const size_t parity : {0, 1}) {
    const int64_t weights_at = gathered_bytes;
    const int64_t gradients_at = whole_gradients;
    for (size_t block = parity; block < blocks.size(); block += 2) {
      place(blocks[block], weights_at, gradients_at);
    }
  }
}

}  // namespace ringtrain
