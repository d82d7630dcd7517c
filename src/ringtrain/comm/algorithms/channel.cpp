#include "ringtrain/comm/algorithms/channel.h"

#include <algorithm>

#include "ringtrain/core/integers.h"

namespace ringtrain {
namespace {

std::span<std::byte> bytes_at(const Tensor& values, Extent extent) {
  return {static_cast<std::byte*>(values.raw()) + extent.offset, static_cast<size_t>(extent.bytes)};
}

}  // namespace

const MessageSchedule::Message* Channel::Cursor::next(
    std::span<const MessageSchedule::Message> list) const {
  return started == std::ssize(list) || started - completed == window ? nullptr : &list[started];
}

bool Channel::Cursor::oldest_has_arrived(Transport& transport) {
  if (completed == started) return false;
  std::optional<Transport::Request>& request = requests[completed % window];
  return !request || transport.settle(request);
}

Channel::Channel(Transport& transport, const Topology& topology, std::optional<Mailbox> mailbox,
                 int index, Staging* staging)
    : transport_(transport),
      topology_(topology),
      index_(index),
      staging_(staging),
      handshake_(transport, index) {
  if (mailbox) node_.emplace(transport.placement(), topology, *mailbox);
}

void Channel::start(const Collective& collective) {
  collective_ = collective;
  plan_.make(collective_, transport_, topology_);
  if (node_) node_->start(collective_, plan_.parts);
  if (collective_.staged) turn_ = staging_->reserve(plan_.parts);
  handshake_.start(collective_.signature, plan_.schedule, neighbours());
  reserve_scratch();
  sends_.started = sends_.completed = receives_.started = receives_.completed = 0;
  stage_ = Stage::collecting;
}

// The mailbox already shows whether the ranks of a node agree. With a mailbox, the ring therefore
// needs only one rank per node.
std::optional<Handshake::Neighbours> Channel::neighbours() const {
  const Placement& placement = transport_.placement();
  if (!node_) {
    const RingPosition position{placement.rank, placement.size()};
    return {{position.ahead(1), position.ahead(-1)}};
  }
  if (placement.local_rank > 0 || topology_.nodes == 1) return std::nullopt;
  const RingPosition position{topology_.node, topology_.nodes};
  return {{topology_.rail[position.ahead(1)], topology_.rail[position.ahead(-1)]}};
}

void Channel::reserve_scratch() {
  int64_t slots = 0;
  slot_bytes_ = 0;
  for (int64_t index = 0; index < std::ssize(plan_.schedule.receives); ++index) {
    const MessageSchedule::Message& receive = plan_.schedule.receives[index];
    if (!receive.add) continue;
    slots = std::min(index + 1, window);
    slot_bytes_ = std::max(slot_bytes_, round_up(receive.extent.bytes, cache_line_bytes));
  }
  if (std::ssize(scratch_) < slots * slot_bytes_) scratch_.resize(slots * slot_bytes_);
}

bool Channel::advance() {
  if (done()) return false;
  bool moved = false;
  while (!done() && advance_stage(moved)) {
    stage_ = static_cast<Stage>(static_cast<int>(stage_) + 1);
    moved = true;
  }
  if (done()) collective_.values = {};
  return moved;
}

bool Channel::advance_stage(bool& moved) {
  switch (stage_) {
    case Stage::collecting:
      return !node_ || node_->collect();
    case Stage::staging:
      return !collective_.staged || staging_->advance(collective_, plan_.parts, turn_, moved);
    case Stage::messages:
      while (advance_messages()) moved = true;
      return sends_.completed == std::ssize(plan_.schedule.sends) &&
             receives_.completed == std::ssize(plan_.schedule.receives) && handshake_.complete();
    case Stage::library:
      while (advance_library()) moved = true;
      return !library_request_;
    default:
      return !node_ || node_->distribute();
  }
}

bool Channel::advance_messages() {
  // Send before summing anything, so that the next rank can work in the meantime.
  bool moved = advance_sends();
  handshake_.send_signature_to_neighbour();
  moved |= handshake_.check();
  moved |= start_receives();
  // Complete only one receive, so that each sum is forwarded before the next is computed.
  return complete_receive() || moved;
}

bool Channel::start_receives() {
  const int64_t before = receives_.started;
  while (const auto* receive = receives_.next(plan_.schedule.receives)) {
    if (!handshake_.agrees(receive->peer)) break;
    if (!receive->add && receive->after > sends_.completed) break;
    const int64_t slot = receives_.started % window;
    received_[slot] = handshake_.take_data(receive->peer);
    if (received_[slot] != nullptr) {
      receives_.push(std::nullopt);
      continue;
    }
    std::span<std::byte> place = bytes_at(results(), receive->extent);
    if (receive->add) {
      place = {scratch_.data() + slot * slot_bytes_, place.size()};
      received_[slot] = place.data();
    }
    receives_.push(transport_.receive({receive->peer, index_}, place));
  }
  return receives_.started > before;
}

bool Channel::complete_receive() {
  if (!receives_.oldest_has_arrived(transport_)) return false;
  const MessageSchedule::Message& receive = plan_.schedule.receives[receives_.completed];
  if (receive.after > sends_.completed) return false;
  const std::span<std::byte> place = bytes_at(results(), receive.extent);
  const std::byte* data = received_[receives_.completed++ % window];
  if (receive.add) {
    add_to(place, data, collective_.values.dtype(), collective_.signature.terms.reduction);
  } else if (data != nullptr) {
    std::copy_n(data, place.size(), place.data());
  }
  return true;
}

bool Channel::advance_sends() {
  const int64_t before = sends_.started + sends_.completed;
  while (const auto* send = sends_.next(plan_.schedule.sends)) {
    if (send->after > receives_.completed) break;
    const std::span<std::byte> data = bytes_at(collective_.values, send->extent);
    sends_.push(handshake_.send_signature(send->peer, data)
                    ? std::nullopt
                    : std::optional(transport_.send({send->peer, index_}, data)));
    bytes_sent_ += send->extent.bytes;
  }
  while (sends_.oldest_has_arrived(transport_)) ++sends_.completed;
  return sends_.started + sends_.completed > before;
}

bool Channel::advance_library() {
  // MPI's all-reduce gets at most this much per call, because it counts in ints and allocates a
  // temporary buffer of the same size.
  constexpr int64_t max_piece_bytes = int64_t{64} << 20;
  if (library_request_) return transport_.settle(library_request_);
  int64_t& left = plan_.library_elements;
  if (left == 0) return false;
  const Tensor& values = collective_.values;
  const int64_t count =
      std::min(left, max_piece_bytes / static_cast<int64_t>(size_of(values.dtype())));
  left -= count;
  library_request_ = transport_.allreduce(index_, values.slice(left, {count}));
  return true;
}

const Tensor& Channel::results() const {
  return collective_.results != nullptr ? collective_.results->values : collective_.values;
}

}  // namespace ringtrain
