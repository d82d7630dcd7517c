#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "ringtrain/comm/algorithms/schedule.h"
#include "ringtrain/comm/algorithms/signature.h"

namespace ringtrain {

/// Checks that the ranks of one collective agree, by exchanging their signatures.
///
/// A rank sends its signature to each peer that it has data for, and the data follows immediately.
/// It accepts data only from peers whose signatures equal its own. The check therefore needs no
/// round trip. Small data travels in the same packet as the signature, and then the check needs no
/// extra message either.
///
/// A rank also sends its signature to the next rank in a ring, even if it has no data for it. If
/// any two ranks in the ring disagree, then some pair of neighbours disagrees and notices it.
class Handshake {
 public:
  struct Neighbours {
    int next = 0;
    int previous = 0;
  };

  Handshake(Transport& transport, int channel) : transport_(transport), channel_(channel) {}

  /// `signature` must stay valid until the handshake is complete.
  void start(const Signature& signature, const MessageSchedule& schedule,
             std::optional<Neighbours> neighbours);

  /// Call this before each send. Returns true if `data` was sent together with the signature.
  bool send_signature(int peer, std::span<const std::byte> data);
  /// Sends the signature to the next rank, unless it already has it. Call this without first
  /// waiting for any message.
  void send_signature_to_neighbour();

  /// Tests some of the peers in turn, and returns whether a signature has arrived. This call and
  /// the next throw if a signature differs from ours.
  bool check();
  bool agrees(int peer);
  /// Call this before each receive from a peer that agrees. Returns the data if it arrived with the
  /// peer's signature, and otherwise null.
  const std::byte* take_data(int peer);
  /// Call this only after the last send has started.
  bool complete();

 private:
  struct Packet {
    Signature signature;
    bool has_data;
    alignas(16) std::array<std::byte, size_t{32} << 10> data;
  };

  struct Transfer {
    int peer = 0;
    bool started = false;
    std::optional<Transport::Request> request;  ///< Set while the packet is in flight
    Packet* packet = nullptr;
  };

  void list_peers(std::vector<Transfer>& transfers,
                  std::span<const MessageSchedule::Message> messages, std::optional<int> neighbour);
  bool send(int peer, std::optional<std::span<const std::byte>> data);
  bool check(Transfer& transfer);
  static std::vector<Transfer>::iterator find_peer(int peer, std::vector<Transfer>& transfers);

  Transport& transport_;
  int channel_;
  const Signature* signature_ = nullptr;
  std::optional<Neighbours> neighbours_;
  std::vector<Transfer> outgoing_;  ///< Sorted by peer
  std::vector<Transfer> incoming_;  ///< Sorted by peer
  std::vector<std::unique_ptr<Packet>> packets_;
  size_t packets_used_ = 0;
  size_t unchecked_ = 0;  ///< The signatures that have not arrived
  size_t next_to_check_ = 0;
  size_t outgoing_done_ = 0;
};

}  // namespace ringtrain
