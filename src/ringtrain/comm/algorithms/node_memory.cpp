#include "ringtrain/comm/algorithms/node_memory.h"

#include "ringtrain/comm/algorithms/choice.h"
#include "ringtrain/core/integers.h"

namespace ringtrain {

NodeMemory::NodeMemory(Transport& transport, const Topology& topology)
    : transport_(transport), topology_(topology) {
  if (topology.max_ranks_per_node == 1) return;
  const int local_ranks = transport.placement().local_size;
  // The staging area grows with the square of the number of ranks.
  constexpr int max_staging_ranks = 128;
  const bool stages = topology.nodes == 1 && local_ranks <= max_staging_ranks;
  const size_t mailbox_bytes = Mailbox::bytes_for(local_ranks);
  const Transport::Shared shared =
      transport.share(mailbox_bytes + (stages ? Staging::bytes_for(local_ranks) : 0));
  mailbox_obstacle_ = shared.obstacle;
  if (shared.memory == nullptr) return;
  mailbox_.emplace(shared.memory, local_ranks);
  if (stages)
    staging_.emplace(shared.memory + mailbox_bytes, transport.placement().rank, local_ranks);
}

SharedBuffer NodeMemory::allocate(DType dtype, int64_t elements, Copies copies) {
  if (!mailbox_) return {.obstacle = mailbox_obstacle_};
  // The blocks from other nodes are written exactly once only if every rank is on a rail.
  if (copies == Copies::per_node && !topology_.even()) return {};
  const Placement& placement = transport_.placement();
  const int64_t bytes =
      round_up(std::max<int64_t>(elements * size_of(dtype), 1), Transport::page_bytes);
  const int64_t stride = copies == Copies::per_rank ? bytes : 0;
  const Transport::Shared shared = transport_.share(bytes + stride * (placement.local_size - 1));
  if (shared.memory == nullptr) return {.obstacle = shared.obstacle};
  const int64_t place = buffers_.empty() ? 0 : buffers_.back().place + buffers_.back().bytes;
  buffers_.push_back({{shared.memory, stride, placement.local_size}, bytes, place});
  return {Tensor::borrow(buffers_.back().copies[placement.local_rank], dtype, {elements})};
}

bool NodeMemory::is_one_copy(const Tensor& values) const {
  const Buffer* buffer = find(values);
  return buffer != nullptr && buffer->copies.stride == 0;
}

void NodeMemory::choose_algorithm(Collective& collective) const {
  using enum AllreduceAlgorithm;
  Signature::Terms& terms = collective.signature.terms;
  const bool is_automatic = terms.algorithm == automatic || terms.algorithm == shared_memory;
  if (!has_algorithms(terms.operation) || !is_automatic || try_shared_memory(collective)) return;
  const auto bytes = static_cast<int64_t>(collective.values.bytes());
  terms.algorithm =
      has_blocks(terms.operation) ? ring : choose_by_messages(bytes, transport_.placement().size());
}

bool NodeMemory::try_shared_memory(Collective& collective) const {
  // Up to this many bytes, it is faster for every rank to sum all values than to synchronize a
  // second time.
  constexpr int64_t max_redundant_bytes = 2048;
  if (!mailbox_) return false;
  Signature::Terms& terms = collective.signature.terms;
  const Buffer* buffer = find(collective.values);
  const auto bytes = static_cast<int64_t>(collective.values.bytes());
  const bool prefers_mailbox = buffer == nullptr || topology_.nodes > 1 ||
                               bytes * topology_.max_ranks_per_node <= max_redundant_bytes;
  const bool bypasses_mailbox =
      has_blocks(terms.operation) || bytes > MailboxSlot::max_bytes || !prefers_mailbox;
  collective.staged = bypasses_mailbox && buffer == nullptr && staging_;
  if (bypasses_mailbox && !collective.staged) {
    if (buffer == nullptr || (has_blocks(terms.operation) && !topology_.even())) return false;
    const int64_t offset = static_cast<std::byte*>(collective.values.raw()) -
                           buffer->copies[transport_.placement().local_rank];
    collective.copies = buffer->copies.from(offset);
    terms.place = buffer->place + offset;
  }
  terms.algorithm = AllreduceAlgorithm::shared_memory;
  return true;
}

const NodeMemory::Buffer* NodeMemory::find(const Tensor& values) const {
  const auto address = reinterpret_cast<uintptr_t>(values.raw());
  for (const Buffer& buffer : buffers_) {
    const auto own = reinterpret_cast<uintptr_t>(buffer.copies[transport_.placement().local_rank]);
    if (address - own < static_cast<uintptr_t>(buffer.bytes)) return &buffer;
  }
  return nullptr;
}

}  // namespace ringtrain
