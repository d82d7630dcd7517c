#pragma once

#include <atomic>
#include <span>

#include "ringtrain/comm/algorithms/collective.h"
#include "ringtrain/comm/algorithms/schedule.h"

namespace ringtrain {

/// Collectives on ordinary buffers among the ranks of one node, through a small area of shared
/// memory. All channels share the area, and take turns in the order in which they start.
class Staging {
 public:
  /// The chunks of one collective. They are numbered across all collectives.
  struct Turn {
    int64_t first = 0;
    int64_t end = 0;
  };

  static size_t bytes_for(int ranks);

  /// `memory` starts out as zeros.
  Staging(std::byte* memory, int rank, int ranks);

  /// `blocks` has one entry per rank.
  Turn reserve(std::span<const Extent> blocks);
  /// Does all the work that is possible without waiting, and sets `moved` if there was any. Returns
  /// whether this rank has its results.
  bool advance(const Collective& collective, std::span<const Extent> blocks, Turn turn,
               bool& moved);

 private:
  enum Phase : uint8_t { scatter, reduce, gather, phase_count };

  /// The number of chunks that a rank has taken through one phase. Only that rank writes it.
  struct alignas(cache_line_bytes) Counter {
    std::atomic<int64_t> chunks;
  };

  bool may_start(Phase phase, Turn turn);
  bool others_have_reached(Phase phase, int64_t chunks);
  void run(Phase phase, const Collective& collective, std::span<const Extent> blocks, Turn turn);
  std::byte* cell(int64_t chunk, int writer, int owner) const;

  int rank_;
  int ranks_;
  int64_t cell_bytes_;
  Counter* counters_;
  std::byte* cells_;
  int64_t reserved_ = 0;
  std::array<int64_t, phase_count> own_{};
  /// The lowest of the other ranks' counters, when they were last read.
  std::array<int64_t, phase_count> others_{};
};

}  // namespace ringtrain
