#include "ringtrain/nn/key_value_cache.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "ringtrain/device/ops/op.h"

namespace ringtrain {
namespace {

std::vector<int32_t> multiples(int32_t step, size_t count) {
  std::vector<int32_t> values(count);
  for (size_t at = 0; at < count; ++at) values[at] = static_cast<int32_t>(at) * step;
  return values;
}

Sequences sequences_of(const Tensor& on_device, const std::vector<int32_t>& offsets) {
  Sequences sequences{on_device};
  for (size_t at = 1; at < offsets.size(); ++at) {
    sequences.longest = std::max<int64_t>(sequences.longest, offsets[at] - offsets[at - 1]);
  }
  return sequences;
}

}  // namespace

KeyValueCache::KeyValueCache(Backend& backend, size_t layers, std::vector<Tensor> of_inputs,
                             std::vector<int32_t> input_offsets)
    : backend_(backend),
      uploader_(backend),
      own_(layers),
      of_inputs_(std::move(of_inputs)),
      input_offsets_(std::move(input_offsets)),
      input_of_(multiples(1, input_offsets_.size() - 1)) {}

PackedText KeyValueCache::advance(std::span<const int32_t> parents,
                                  std::span<const int32_t> tokens) {
  std::vector<int32_t> ids(tokens.begin(), tokens.end());
  ids.resize(decoding_rows(backend_, std::ssize(ids)), padding_token);
  const std::vector<int32_t> positions(ids.size(), length_);
  std::vector<int32_t> order;
  auto fresh_row = static_cast<int32_t>(own_[0].rows());
  for (const int32_t parent : parents) {
    for (int32_t at = 0; at < length_; ++at) order.push_back(parent * length_ + at);
    order.push_back(fresh_row++);
  }
  ++length_;
  const std::vector<int32_t> queries = multiples(1, parents.size() + 1);
  const std::vector<int32_t> keys = multiples(length_, parents.size() + 1);
  const int32_t input_rows = input_offsets_.back();
  const InputRows inputs = of_inputs_.empty() ? InputRows() : follow_inputs(parents);

  const auto sent = uploader_.upload(std::array{
      as_array(ids), as_array(positions), as_array(order), as_array(queries), as_array(keys),
      as_array(inputs.queries), as_array(input_offsets_), as_array(inputs.kept)});
  order_ = sent[2];
  own_pattern_ = {{sent[3], 1}, {sent[4], length_}};
  input_pattern_ = {sequences_of(sent[5], inputs.queries), sequences_of(sent[6], input_offsets_)};
  if (input_offsets_.back() < input_rows) {
    for (Tensor& layer : of_inputs_) layer = gathered({}, layer, sent[7]);
  }
  return {.ids = sent[0], .positions = sent[1], .sequences = own_pattern_.keys};
}

// Inputs that have no hypothesis left are dropped, and the others are numbered again.
auto KeyValueCache::follow_inputs(std::span<const int32_t> parents) -> InputRows {
  InputRows rows;
  std::vector<int32_t> offsets{0};
  std::vector<int32_t> input_of;
  int32_t last = -1;
  for (const int32_t parent : parents) {
    if (const int32_t input = input_of_[parent]; std::exchange(last, input) != input) {
      for (int32_t row = input_offsets_[input]; row < input_offsets_[input + 1]; ++row)
        rows.kept.push_back(row);
      offsets.push_back(static_cast<int32_t>(rows.kept.size()));
      rows.queries.push_back(rows.queries.back());
    }
    ++rows.queries.back();
    input_of.push_back(static_cast<int32_t>(offsets.size()) - 2);
  }
  input_offsets_ = std::move(offsets);
  input_of_ = std::move(input_of);
  return rows;
}

Variable KeyValueCache::extend(size_t layer, const Variable& fresh) {
  return {own_[layer] = gathered(own_[layer], fresh.value, order_)};
}

Tensor KeyValueCache::gathered(const Tensor& first, const Tensor& second,
                               const Tensor& indices) const {
  // The cache grows at every step. In few sizes, the allocator can reuse its blocks.
  const auto room = static_cast<int64_t>(std::bit_ceil<uint64_t>(indices.rows()));
  Tensor output = backend_.allocate(second.dtype(), {room, second.columns()})
                      .slice(0, {indices.rows(), second.columns()});
  backend_.run(ops::GatherRows{first, second, indices, output});
  return output;
}

}  // namespace ringtrain
