// The Communicator's collectives on a program's own buffers.
#include <algorithm>
#include <numeric>

#include "ringtrain/comm/algorithms/schedule.h"
#include "ringtrain/comm/dispatcher.h"

namespace ringtrain {
namespace {

constexpr int64_t default_fusion_bytes = 64 << 20;

std::string_view or_unnamed(std::string_view name) {
  return name.empty() ? "an unnamed call" : name;
}

void require_reducible(const Tensor& values, std::string_view name) {
  require(values.dtype() != DType::uint8, or_unnamed(name), ": uint8 values cannot be reduced");
}

std::vector<int64_t> offsets_of(std::span<const int64_t> counts) {
  std::vector<int64_t> offsets(counts.size() + 1);
  std::partial_sum(counts.begin(), counts.end(), offsets.begin() + 1);
  return offsets;
}

/// The buffers of each all-reduce: those of one type, until they come to `threshold` bytes.
std::vector<std::vector<Tensor>> fuse(std::span<const Buffer> buffers, int64_t threshold) {
  struct Open {
    size_t group;
    int64_t bytes;
  };
  std::map<DType, Open> open;
  std::vector<std::vector<Tensor>> groups;
  for (const Buffer& buffer : buffers) {
    const Tensor& values = buffer.tensor();
    const auto bytes = static_cast<int64_t>(values.bytes());
    const auto found = open.find(values.dtype());
    if (found != open.end() && found->second.bytes + bytes <= threshold) {
      groups[found->second.group].push_back(values);
      found->second.bytes += bytes;
    } else {
      open[values.dtype()] = {groups.size(), bytes};
      groups.push_back({values});
    }
  }
  return groups;
}

void allreduce_as_one(Carrier& carrier, std::span<const Tensor> parts, Reduction reduction) {
  if (parts.size() == 1) return carrier.allreduce(parts[0], reduction);
  std::vector<int64_t> counts(parts.size());
  std::ranges::transform(parts, counts.begin(), &Tensor::elements);
  const std::vector<int64_t> offsets = offsets_of(counts);
  const Tensor fused = carrier.allocate(parts[0].dtype(), offsets.back());
  const auto place = [&](size_t part) { return fused.slice(offsets[part], {counts[part]}); };
  for (size_t part = 0; part < parts.size(); ++part) carrier.copy(parts[part], place(part));
  carrier.allreduce(fused, reduction);
  for (size_t part = 0; part < parts.size(); ++part) carrier.copy_back(place(part), parts[part]);
}

}  // namespace

Carrier Communicator::carrier_for(const ConstBuffer& buffer, std::string_view name) {
  if (buffer.is_on_gpu() && !gpu_) gpu_ = std::make_unique<GpuLink>(*this);
  Carrier carrier(*this, buffer.is_on_gpu() ? gpu_.get() : nullptr, or_unnamed(name));
  carrier.admit(buffer);
  return carrier;
}

void Communicator::allreduce(const Buffer& values, Reduction reduction, std::string_view name) {
  if (values.is_on_gpu() || reduction == Reduction::average) {
    return allreduce_async(values, reduction, name).wait();
  }
  // The usual case allocates nothing.
  wait(
      start_allreduce(values.tensor(), AllreduceAlgorithm::automatic, or_unnamed(name), reduction));
}

Pending Communicator::allreduce_async(const Buffer& values, Reduction reduction,
                                      std::string_view name) {
  require_reducible(values.tensor(), name);
  Carrier carrier = carrier_for(values, name);
  carrier.allreduce(values.tensor(), reduction);
  return carrier.finish();
}

void Communicator::grouped_allreduce(const std::vector<Buffer>& group, Reduction reduction,
                                     std::string_view name) {
  grouped_allreduce_async(group, reduction, name).wait();
}

Pending Communicator::grouped_allreduce_async(const std::vector<Buffer>& group, Reduction reduction,
                                              std::string_view name) {
  if (group.empty()) return Carrier(*this, nullptr, name).finish();
  Carrier carrier = carrier_for(group[0], name);
  for (const Buffer& buffer : group) {
    require_reducible(buffer.tensor(), name);
    carrier.admit(buffer);
  }
  for (const auto& parts : fuse(group, fusion_threshold().value_or(default_fusion_bytes))) {
    allreduce_as_one(carrier, parts, reduction);
  }
  return carrier.finish();
}

Portion Communicator::reducescatter(const Buffer& values, Reduction reduction,
                                    std::string_view name) {
  require_reducible(values.tensor(), name);
  const auto [offset, count] = EvenPieces{values.tensor().elements(), 1, size()}[rank()];
  Carrier carrier = carrier_for(values, name);
  carrier.reduce_scatter(values.tensor(), reduction, {offset, count});
  carrier.finish().wait();
  return {offset, count};
}

void Communicator::broadcast(const Buffer& values, int root, std::string_view name) {
  require(root >= 0 && root < size(), or_unnamed(name), ": there is no rank ", root,
          " to broadcast from");
  Carrier carrier = carrier_for(values, name);
  carrier.broadcast(values.tensor(), root);
  carrier.finish().wait();
}

Blocks Communicator::allgather(const ConstBuffer& values, std::string_view name) {
  Carrier carrier = carrier_for(values, name);
  const Tensor& own = values.tensor();
  Blocks blocks{.offsets = offsets_of(gather_lengths(own.elements(), or_unnamed(name)))};
  blocks.values = carrier.allocate(own.dtype(), blocks.offsets.back());
  carrier.copy(own, blocks.values.slice(blocks.offsets[rank()], own.shape()));
  carrier.allgather(blocks.values, blocks.offsets);
  carrier.finish().wait();
  return blocks;
}

std::vector<std::string> Communicator::allgather(std::string_view text, std::string_view name) {
  const Blocks blocks =
      allgather(ConstBuffer(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text)), name);
  std::vector<std::string> texts(size());
  for (int from = 0; from < size(); ++from) {
    const auto bytes = blocks.from<uint8_t>(from);
    texts[from].assign(bytes.begin(), bytes.end());
  }
  return texts;
}

Blocks Communicator::alltoall(const ConstBuffer& values, std::vector<int64_t> counts,
                              std::string_view name) {
  const Tensor& own = values.tensor();
  if (counts.empty()) counts.assign(size(), own.elements() / size());
  const std::vector<int64_t> offsets = offsets_of(counts);
  require(std::ssize(counts) == size() && std::ranges::is_sorted(offsets) &&
              offsets.back() == own.elements(),
          or_unnamed(name), ": alltoall needs ", counted(size(), "count"), " that add up to ",
          own.elements(), ". Without counts, the ranks must divide the values evenly.");
  Carrier carrier = carrier_for(values, name);

  const std::vector<int64_t> one_each = offsets_of(std::vector<int64_t>(size(), 1));
  std::vector<int64_t> coming = counts;
  const Blocks told{Buffer(coming).tensor(), one_each};
  wait(start_alltoall(Buffer(counts).tensor(), one_each, told, or_unnamed(name)));

  Blocks blocks{.offsets = offsets_of(coming)};
  blocks.values = carrier.allocate(own.dtype(), blocks.offsets.back());
  carrier.alltoall(own, offsets, blocks);
  carrier.finish().wait();
  return blocks;
}

}  // namespace ringtrain
