#include "ringtrain/nn/causal_attention.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace ringtrain {

PackedText CausalCache::prefill(PackedText prompts, const std::vector<int32_t>& offsets) {
  offsets_ = offsets;
  // Attention takes no empty sequence.
  std::vector<int32_t> distinct;
  std::ranges::unique_copy(offsets, std::back_inserter(distinct));
  prompts.sequences.offsets = uploader_.upload(std::array{as_array(distinct)})[0];
  pattern_ = {prompts.sequences, prompts.sequences, /*causal=*/true};
  return prompts;
}

PackedText CausalCache::advance(std::span<const int32_t> parents, std::span<const int32_t> tokens) {
  // Without prompts, every hypothesis starts from nothing.
  if (offsets_.size() < 2) offsets_.assign(std::ranges::max(parents) + 2, 0);
  std::vector<int32_t> ids(tokens.begin(), tokens.end());
  ids.resize(decoding_rows(backend_, std::ssize(ids)));
  std::vector<int32_t> positions;
  std::vector<int32_t> order;
  std::vector<int32_t> offsets{0};
  auto fresh_row = static_cast<int32_t>(layers_.empty() ? 0 : layers_[0].rows());
  for (const int32_t parent : parents) {
    for (int32_t row = offsets_[parent]; row < offsets_[parent + 1]; ++row) order.push_back(row);
    order.push_back(fresh_row++);
    positions.push_back(offsets_[parent + 1] - offsets_[parent]);
    offsets.push_back(static_cast<int32_t>(order.size()));
  }
  offsets_ = std::move(offsets);
  const int32_t last_position = std::ranges::max(positions);
  positions.resize(ids.size());
  std::vector<int32_t> queries(parents.size() + 1);
  std::iota(queries.begin(), queries.end(), 0);

  const auto sent = uploader_.upload(std::array{as_array(ids), as_array(positions), as_array(order),
                                                as_array(queries), as_array(offsets_)});
  order_ = sent[2];
  pattern_ = {{sent[3], 1}, {sent[4], last_position + 1}};
  return {.ids = sent[0].with_max_value(std::ranges::max(ids)),
          .positions = sent[1].with_max_value(last_position),
          .sequences = pattern_.keys};
}

Variable CausalCache::attend(Tape& tape, size_t layer, const Variable& projections, int64_t heads,
                             int64_t key_value_heads) {
  const int64_t head_size = projections.value.columns() / (heads + 2 * key_value_heads);
  const int64_t width = 2 * key_value_heads * head_size;
  if (layers_.size() <= layer) layers_.resize(layer + 1);
  Tensor& cached = layers_[layer];
  const Tensor fresh = columns_of(projections.value, 0, width);
  if (pattern_.causal) {
    cached = fresh;
    return attention(tape, {}, projections, pattern_, heads, {}, key_value_heads);
  }
  // The cache grows at every step. In few sizes, the allocator can reuse its blocks.
  const auto room = static_cast<int64_t>(std::bit_ceil<uint64_t>(order_.rows()));
  const Tensor grown =
      backend_.allocate(fresh.dtype(), {room, width}).slice(0, {order_.rows(), width});
  backend_.run(ops::GatherRows{cached, fresh, order_, grown});
  cached = grown;
  return attention(tape, {columns_of(projections.value, width, heads * head_size)}, {cached},
                   pattern_, heads, {}, key_value_heads);
}

Tensor CausalCache::columns_of(const Tensor& tensor, int64_t first, int64_t count) const {
  Tensor part = backend_.allocate(tensor.dtype(), {tensor.rows(), count});
  backend_.run(ops::CopyColumns{tensor, first, count, {part}});
  return part;
}

}  // namespace ringtrain
