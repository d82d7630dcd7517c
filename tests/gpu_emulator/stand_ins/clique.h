#pragma once

#include <nccl.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <string>

namespace gpu_emulator {

/// The ranks of one NCCL communicator: processes on this machine that share some memory. Like NCCL
/// it needs only the unique id, and so leaves the program's MPI alone.
///
/// They work in rounds: each posts a piece, all read every piece, and each says that it has.
class Clique {
 public:
  static constexpr size_t piece_bytes = size_t{256} << 10;

  static ncclUniqueId new_id();

  /// Returns when all ranks have come.
  Clique(const ncclUniqueId& id, int rank, int ranks, int bus_id);
  Clique(const Clique&) = delete;
  Clique& operator=(const Clique&) = delete;
  ~Clique();

  int rank() const { return rank_; }
  int ranks() const { return static_cast<int>(seats_.size()); }
  /// NCCL tells GPUs apart by host and bus id, and so takes the MIG slices of a card for one GPU.
  bool shares_a_device() const;

  bool may_post() const;
  /// `call` describes the collective, and must be the same on all ranks.
  void post(const std::string& call, std::span<const std::byte> piece);
  /// Whether all ranks have posted. Faults if their calls differ, or if one of them never will.
  bool may_read() const;
  const std::byte* piece_of(int rank) const { return seats_[rank].piece.data(); }
  void finish_round();

  // Between two ranks, outside the rounds. A rank offers one piece at a time.
  bool may_offer() const { return own().addressee == 0; }
  void offer(int to, std::span<const std::byte> piece, size_t message_bytes);
  bool has_offer(int from) const { return seats_[from].addressee == rank_ + 1; }
  /// Faults if the sender's message has another size.
  void take_offer(int from, std::span<std::byte> piece, size_t message_bytes);

  /// Whether another rank has posted in a round that this one has not finished. Any thread may ask.
  bool is_awaited() const;
  /// Promises that this rank posts no more.
  void leave();

 private:
  struct Seat {
    std::atomic<int> ranks;  ///< Zero until the rank has come
    std::atomic<bool> left;
    std::atomic<int64_t> posted;
    std::atomic<int64_t> finished;
    int bus_id;
    std::array<char, 256> host;
    std::array<char, 128> call;
    alignas(8) std::array<std::byte, piece_bytes> piece;
    std::atomic<int> addressee;  ///< Of the offer, counted from 1. It is zero if there is no offer.
    size_t message_bytes;
    std::array<std::byte, piece_bytes> offer;
  };

  Seat& own() const { return seats_[rank_]; }

  int rank_;
  std::span<Seat> seats_;
};

}  // namespace gpu_emulator
