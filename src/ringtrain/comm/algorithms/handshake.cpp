#include "ringtrain/comm/algorithms/handshake.h"

#include <algorithm>
#include <utility>

namespace ringtrain {

void Handshake::start(const Signature& signature, const MessageSchedule& schedule,
                      std::optional<Neighbours> neighbours) {
  signature_ = &signature;
  neighbours_ = neighbours;
  packets_used_ = next_to_check_ = outgoing_done_ = 0;
  list_peers(outgoing_, schedule.sends,
             neighbours ? std::optional(neighbours->next) : std::nullopt);
  list_peers(incoming_, schedule.receives,
             neighbours ? std::optional(neighbours->previous) : std::nullopt);
  unchecked_ = incoming_.size();
  for (Transfer& transfer : incoming_) {
    transfer.request = transport_.receive({transfer.peer, channel_, Route::Kind::signature},
                                          std::as_writable_bytes(std::span(transfer.packet, 1)));
  }
}

void Handshake::list_peers(std::vector<Transfer>& transfers,
                           std::span<const MessageSchedule::Message> messages,
                           std::optional<int> neighbour) {
  transfers.clear();
  if (neighbour) transfers.push_back({*neighbour});
  for (const MessageSchedule::Message& message : messages) {
    if (transfers.empty() || transfers.back().peer != message.peer) {
      transfers.push_back({message.peer});
    }
  }
  std::ranges::sort(transfers, {}, &Transfer::peer);
  transfers.erase(std::ranges::unique(transfers, {}, &Transfer::peer).begin(), transfers.end());
  for (Transfer& transfer : transfers) {
    if (packets_used_ == packets_.size()) {
      packets_.push_back(std::make_unique_for_overwrite<Packet>());
    }
    transfer.packet = packets_[packets_used_++].get();
  }
}

bool Handshake::send_signature(int peer, std::span<const std::byte> data) {
  const bool fits = data.size() <= sizeof(Packet::data);
  return send(peer, fits ? std::optional(data) : std::nullopt) && fits;
}

void Handshake::send_signature_to_neighbour() {
  if (neighbours_) send(neighbours_->next, std::nullopt);
}

bool Handshake::send(int peer, std::optional<std::span<const std::byte>> data) {
  Transfer& transfer = *find_peer(peer, outgoing_);
  if (transfer.started) return false;
  transfer.started = true;
  Packet& packet = *transfer.packet;
  packet.signature = *signature_;
  packet.has_data = data.has_value();
  const std::byte* end =
      data ? std::ranges::copy(*data, packet.data.data()).out : packet.data.data();
  transfer.request = transport_.send({peer, channel_, Route::Kind::signature},
                                     {reinterpret_cast<const std::byte*>(&packet), end});
  return true;
}

bool Handshake::check() {
  // This runs once per message. If it tested every peer, an all-to-all would take n^2 tests.
  constexpr size_t max_tests = 32;
  bool moved = false;
  for (size_t left = std::min(incoming_.size(), max_tests); left > 0 && unchecked_ > 0; --left) {
    moved |= check(incoming_[next_to_check_++ % incoming_.size()]);
  }
  return moved;
}

bool Handshake::check(Transfer& transfer) {
  if (!transport_.settle(transfer.request)) return false;
  const Signature& theirs = transfer.packet->signature;
  if (theirs.terms != signature_->terms) {
    fail_on_mismatch(transport_.placement(), *signature_, transfer.peer, theirs);
  }
  --unchecked_;
  return true;
}

bool Handshake::agrees(int peer) {
  Transfer& transfer = *find_peer(peer, incoming_);
  return !transfer.request || check(transfer);
}

const std::byte* Handshake::take_data(int peer) {
  Packet& packet = *find_peer(peer, incoming_)->packet;
  return std::exchange(packet.has_data, false) ? packet.data.data() : nullptr;
}

bool Handshake::complete() {
  for (; outgoing_done_ < outgoing_.size(); ++outgoing_done_) {
    std::optional<Transport::Request>& request = outgoing_[outgoing_done_].request;
    if (request && !transport_.settle(request)) return false;
  }
  return unchecked_ == 0;
}

std::vector<Handshake::Transfer>::iterator Handshake::find_peer(int peer,
                                                                std::vector<Transfer>& transfers) {
  return std::ranges::lower_bound(transfers, peer, {}, &Transfer::peer);
}

}  // namespace ringtrain
