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

/// Groups the buffers for fusion. Each group has one data type and at most `threshold` bytes,
/// unless a single buffer is larger.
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

void allreduce_fused(Dispatcher& dispatcher, std::span<const Tensor> parts, Reduction reduction) {
  if (parts.size() == 1) return dispatcher.allreduce(parts[0], reduction);
  std::vector<int64_t> counts(parts.size());
  std::ranges::transform(parts, counts.begin(), &Tensor::elements);
  const std::vector<int64_t> offsets = offsets_of(counts);
  const Tensor fused = dispatcher.allocate(parts[0].dtype(), offsets.back());
  const auto place = [&](size_t part) { return fused.slice(offsets[part], {counts[part]}); };
  for (size_t part = 0; part < parts.size(); ++part) dispatcher.copy(parts[part], place(part));
  dispatcher.allreduce(fused, reduction);
  for (size_t part = 0; part < parts.size(); ++part) dispatcher.copy_back(place(part), parts[part]);
}

}  // namespace

Dispatcher Communicator::dispatcher_for(const ConstBuffer& buffer, std::string_view name) {
  if (buffer.is_on_gpu() && !gpu_) gpu_ = std::make_unique<GpuLink>(*this);
  Dispatcher dispatcher(*this, buffer.is_on_gpu() ? gpu_.get() : nullptr, or_unnamed(name));
  dispatcher.admit(buffer);
  return dispatcher;
}

void Communicator::allreduce(const Buffer& values, Reduction reduction, std::string_view name) {
  if (values.is_on_gpu() || reduction == Reduction::average) {
    return allreduce_async(values, reduction, name).wait();
  }
  require_reducible(values.tensor(), name);
  // This common case skips the Dispatcher, so that it allocates nothing.
  wait(
      start_allreduce(values.tensor(), AllreduceAlgorithm::automatic, or_unnamed(name), reduction));
}

Pending Communicator::allreduce_async(const Buffer& values, Reduction reduction,
                                      std::string_view name) {
  require_reducible(values.tensor(), name);
  Dispatcher dispatcher = dispatcher_for(values, name);
  dispatcher.allreduce(values.tensor(), reduction);
  return dispatcher.finish();
}

void Communicator::grouped_allreduce(const std::vector<Buffer>& group, Reduction reduction,
                                     std::string_view name) {
  grouped_allreduce_async(group, reduction, name).wait();
}

Pending Communicator::grouped_allreduce_async(const std::vector<Buffer>& group, Reduction reduction,
                                              std::string_view name) {
  if (group.empty()) return Dispatcher(*this, nullptr, name).finish();
  Dispatcher dispatcher = dispatcher_for(group[0], name);
  for (const Buffer& buffer : group) {
    require_reducible(buffer.tensor(), name);
    dispatcher.admit(buffer);
  }
  for (const auto& parts : fuse(group, fusion_threshold().value_or(default_fusion_bytes))) {
    allreduce_fused(dispatcher, parts, reduction);
  }
  return dispatcher.finish();
}

Portion Communicator::reducescatter(const Buffer& values, Reduction reduction,
                                    std::string_view name) {
  require_reducible(values.tensor(), name);
  const auto [offset, count] = EvenPieces{values.tensor().elements(), 1, size()}[rank()];
  Dispatcher dispatcher = dispatcher_for(values, name);
  dispatcher.reduce_scatter(values.tensor(), reduction, {offset, count});
  dispatcher.finish().wait();
  return {offset, count};
}

void Communicator::broadcast(const Buffer& values, int root, std::string_view name) {
  require(root >= 0 && root < size(), or_unnamed(name), ": there is no rank ", root,
          " to broadcast from");
  Dispatcher dispatcher = dispatcher_for(values, name);
  dispatcher.broadcast(values.tensor(), root);
  dispatcher.finish().wait();
}

Blocks Communicator::allgather(const ConstBuffer& values, std::string_view name) {
  Dispatcher dispatcher = dispatcher_for(values, name);
  const Tensor& own = values.tensor();
  Blocks blocks{.offsets = offsets_of(gather_lengths(own.elements(), or_unnamed(name)))};
  blocks.values = dispatcher.allocate(own.dtype(), blocks.offsets.back());
  dispatcher.copy(own, blocks.values.slice(blocks.offsets[rank()], own.shape()));
  dispatcher.allgather(blocks.values, blocks.offsets);
  dispatcher.finish().wait();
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
  Dispatcher dispatcher = dispatcher_for(values, name);

  const std::vector<int64_t> one_each = offsets_of(std::vector<int64_t>(size(), 1));
  std::vector<int64_t> received_counts = counts;
  const Blocks count_blocks{Buffer(received_counts).tensor(), one_each};
  wait(start_alltoall(Buffer(counts).tensor(), one_each, count_blocks, or_unnamed(name)));

  Blocks blocks{.offsets = offsets_of(received_counts)};
  blocks.values = dispatcher.allocate(own.dtype(), blocks.offsets.back());
  dispatcher.alltoall(own, offsets, blocks);
  dispatcher.finish().wait();
  return blocks;
}

}  // namespace ringtrain
