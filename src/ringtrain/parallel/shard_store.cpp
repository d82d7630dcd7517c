#include "ringtrain/parallel/shard_store.h"

#include <algorithm>

#include "ringtrain/core/clock.h"
#include "ringtrain/parallel/exchange_memory.h"

namespace ringtrain {
namespace {

using Pattern = GradientExchange::Pattern;

Tensor part_of(const Tensor& buffer, int64_t offset, int64_t count) {
  return buffer ? buffer.slice(offset, {count}) : Tensor();
}

}  // namespace

ShardStore::ShardStore(Backend& backend, const ShardRanks& ranks, const DeviceSettings& settings,
                       const ShardLayout& layout, DType compute)
    : backend_(backend),
      communicator_(ranks.group()),
      shards_{zeros(backend, DType::fp32, {layout.trained_per_shard}),
              zeros(backend, DType::fp32, {layout.trained_per_shard})},
      group_(make_gradient_exchange(settings.allreduce, backend, communicator_)) {
  if (ranks.replicas() != nullptr) {
    replicas_ = make_gradient_exchange(settings.allreduce, backend, *ranks.replicas());
  }
  // All ranks gather the same weights, so on CPUs a node needs only one copy of them.
  const Tensor gathered =
      allocate_for_exchange(backend, communicator_, settings.allreduce, DType::uint8,
                            layout.gathered_bytes, "the gathered weights", Copies::per_node);
  const Tensor frozen = zeros(backend, DType::uint8, {layout.frozen_shard_bytes});
  const Tensor gradients = zeros(backend, DType::fp32, {layout.whole_gradients});
  const auto compressed = [&](bool is_sent, int64_t elements) {
    return settings.compression && is_sent ? zeros(backend, *settings.compression, {elements})
                                           : Tensor();
  };
  const Tensor compressed_gradients = compressed(communicator_.size() > 1, layout.whole_gradients);
  const Tensor compressed_sums = compressed(replicas_ != nullptr, layout.trained_per_shard);

  int64_t trained_at = 0;
  size_t frozen_at = 0;
  for (int unit = outside_blocks; unit < std::ssize(layout.blocks); ++unit) {
    std::vector<Flat>& flats = units_.emplace_back();
    for (const FlatParameter& planned : unit < 0 ? layout.root : layout.blocks[unit]) {
      const int64_t count = planned.elements / communicator_.size();
      Flat& flat = flats.emplace_back(Flat{planned});
      flat.gathered = gathered.view_bytes(planned.weights_at, planned.dtype, {planned.elements});
      if (planned.is_frozen) {
        flat.shard = frozen.view_bytes(frozen_at, planned.dtype, {count});
        frozen_at += flat.shard.bytes();
        bind_parameters(flat, unit, 0);
        continue;
      }
      if (planned.dtype != compute) flat.rounded = zeros(backend, compute, {planned.elements});
      flat.shard = part_of(shards_.weights, trained_at, count);
      flat.sum = part_of(shards_.gradients, trained_at, count);
      flat.compressed_sum = part_of(compressed_sums, trained_at, count);
      flat.gradients = part_of(gradients, planned.gradients_at, planned.elements);
      flat.compressed_gradients =
          part_of(compressed_gradients, planned.gradients_at, planned.elements);
      bind_parameters(flat, unit, std::exchange(trained_at, trained_at + count));
    }
  }
}

Tensor ShardStore::own_block(const Tensor& whole) const {
  const int64_t count = whole.elements() / communicator_.size();
  return whole.slice(communicator_.rank() * count, {count});
}

// A parameter's tensors never move, because a backward op keeps the handles of its forward op.
void ShardStore::bind_parameters(const Flat& flat, int unit, int64_t shard_offset) const {
  const int64_t count = flat.shard.elements();
  const int64_t first = communicator_.rank() * count;
  const auto in_shard = [&](int64_t place) { return std::clamp<int64_t>(place - first, 0, count); };
  for (const auto& [parameter, start, end] : flat.layout.members) {
    const Shape stored = parameter->stored_shape();
    const int64_t elements = parameter->shape.elements();
    parameter->block = unit;
    parameter->weight = flat.gathered.slice(start, stored);
    parameter->compute_weight =
        flat.rounded ? flat.rounded.slice(start, stored) : parameter->weight;
    if (flat.gradients) parameter->gradient = flat.gradients.slice(start, stored);
    parameter->offset = shard_offset + in_shard(start);
    parameter->extent = in_shard(end) - in_shard(start);
    parameter->shard = {
        std::clamp<int64_t>(first - start, 0, elements),
        flat.shard.slice(in_shard(start), {in_shard(start + elements) - in_shard(start)})};
  }
}

void ShardStore::gather(int unit, const std::string& label) {
  if (std::exchange(gathered_[unit < 0 ? 0 : 1 + unit % 2], unit) == unit) return;
  const ProfilerRange range(backend_, "gather weights");
  const std::vector<Flat>& flats = flats_of(unit);
  // The node's other ranks may still be computing with what this overwrites.
  if (!flats.empty() && communicator_.is_shared(flats[0].gathered)) {
    const Stopwatch watch;
    communicator_.barrier(label);
    waited_seconds_ += watch.seconds();
  }
  for (const Flat& flat : flats) {
    backend_.convert(flat.shard, 1, {own_block(flat.gathered)});
    group_->start(Pattern::allgather, flat.gathered, label);
    if (flat.rounded) to_round_.push_back(&flat);
  }
}

void ShardStore::begin_gradients(int unit) {
  for (const Flat& flat : flats_of(unit)) {
    for (const auto& member : flat.layout.members) member.parameter->has_gradient = false;
  }
}

void ShardStore::reduce(int unit, bool completes_sum, const std::string& label) {
  const ProfilerRange range(backend_, "reduce gradients");
  for (Flat& flat : flats_of(unit)) {
    if (flat.layout.is_frozen) continue;
    for (const auto& [parameter, start, end] : flat.layout.members) {
      // Padding, and a gradient that no op wrote, still hold what another block left there.
      const int64_t written =
          start + (parameter->has_gradient ? parameter->gradient.elements() : 0);
      if (written < end) backend_.fill_zero(flat.gradients.slice(written, {end - written}));
    }
    const Tensor& compressed = flat.compressed_gradients;
    if (compressed) backend_.convert(flat.gradients, 1, {compressed});
    group_->start(Pattern::reduce_scatter, compressed ? compressed : flat.gradients, label);
    reducing_.push_back({&flat, completes_sum, label});
  }
}

void ShardStore::hand_over() {
  const Stopwatch watch;
  group_->hand_over();
  waited_seconds_ += watch.seconds();
  for (const Flat* flat : std::exchange(to_round_, {})) {
    backend_.convert(flat->gathered, 1, {flat->rounded});
  }
  for (const auto& [flat, completes_sum, label] : std::exchange(reducing_, {})) {
    const Tensor& sent = flat->compressed_gradients ? flat->compressed_gradients : flat->gradients;
    backend_.convert(own_block(sent), 1, {flat->sum, std::exchange(flat->has_sum, true)});
    if (completes_sum) send_to_replicas(*flat, label);
  }
}

void ShardStore::send_to_replicas(Flat& flat, const std::string& label) {
  flat.is_complete = true;
  if (!replicas_) return;
  if (flat.compressed_sum) backend_.convert(flat.sum, 1, {flat.compressed_sum});
  replicas_->start(Pattern::allreduce, flat.compressed_sum ? flat.compressed_sum : flat.sum, label);
}

void ShardStore::forget_sums() {
  for (std::vector<Flat>& flats : units_) {
    for (Flat& flat : flats) flat.has_sum = flat.is_complete = false;
  }
}

void ShardStore::complete_sums(const std::string& label) {
  hand_over();
  for (std::vector<Flat>& flats : units_) {
    for (Flat& flat : flats) {
      if (flat.layout.is_frozen || flat.is_complete) continue;
      if (!flat.has_sum) backend_.fill_zero(flat.sum);  // The step had no pass.
      send_to_replicas(flat, label);
    }
  }
  if (!replicas_) return;
  replicas_->finish();
  for (const std::vector<Flat>& flats : units_) {
    for (const Flat& flat : flats) {
      if (flat.compressed_sum) backend_.convert(flat.compressed_sum, 1, {flat.sum});
    }
  }
}

void ShardStore::poll() {
  group_->poll();
  if (replicas_) replicas_->poll();
}

}  // namespace ringtrain
