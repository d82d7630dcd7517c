#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace ringtrain {

/// The collectives that `bench` times, as nccl-tests defines them.
enum class CollectiveKind : uint8_t {
  allreduce,
  reducescatter,
  allgather,
  broadcast,
  alltoall,
  sendrecv,  ///< Each rank sends to the next one, and receives from the one before.
};

inline std::string name_of(CollectiveKind kind) {
  constexpr std::array names{"allreduce", "reducescatter", "allgather",
                             "broadcast", "alltoall",      "sendrecv"};
  return names.at(static_cast<size_t>(kind));
}

inline bool reduces(CollectiveKind kind) { return kind <= CollectiveKind::reducescatter; }
/// Whether training uses it, so that --allreduce chooses its algorithm.
inline bool is_used_in_training(CollectiveKind kind) { return kind <= CollectiveKind::allgather; }
inline bool is_in_place(CollectiveKind kind) { return kind <= CollectiveKind::broadcast; }

/// The number of equal blocks that a message consists of.
inline int block_count(CollectiveKind kind, int ranks) {
  using enum CollectiveKind;
  return kind == reducescatter || kind == allgather || kind == alltoall ? ranks : 1;
}

/// The bytes that cross a rank's link in each direction, per byte of the message.
inline double bus_factor(CollectiveKind kind, int ranks) {
  const double others = (ranks - 1.0) / ranks;
  if (kind == CollectiveKind::allreduce) return 2 * others;
  return block_count(kind, ranks) > 1 ? others : 1;
}

}  // namespace ringtrain
