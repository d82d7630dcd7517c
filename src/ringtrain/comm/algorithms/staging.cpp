// Collectives on ordinary buffers, within a node.
//
// A rank cannot read another process's heap, so the data passes through cells in shared memory.
// Every rank owns one block of the array. A chunk is the next cell's worth of every block, and it
// goes through three phases:
//
//   scatter   Each rank copies its piece of every other rank's block into a cell for that owner.
//   reduce    Each owner sums those cells and its own piece, in rank order. It writes the sum to
//             its own array, and back into one of the cells.
//   gather    Each rank copies the other owners' sums into its array.
//
// A reduce-scatter leaves out the last phase. An all-gather leaves out the first, and only copies
// in the second. A few chunks are in flight at once, so the ranks rarely wait for each other, and
// the cells stay in the caches. The sum goes into a cell that its owner has just read, because that
// core then already holds the cache lines.

#include "ringtrain/comm/algorithms/staging.h"

#include <algorithm>

#include "ringtrain/core/integers.h"

namespace ringtrain {
namespace {

constexpr int64_t chunks_in_flight = 3;

int64_t cell_bytes_for(int ranks) {
  constexpr int64_t chunk_bytes = 128 << 10;
  constexpr int64_t min_cell_bytes = 1024;
  return round_up(std::max(chunk_bytes / ranks, min_cell_bytes), cache_line_bytes);
}

}  // namespace

size_t Staging::bytes_for(int ranks) {
  return ranks * (phase_count * sizeof(Counter) + chunks_in_flight * ranks * cell_bytes_for(ranks));
}

Staging::Staging(std::byte* memory, int rank, int ranks)
    : rank_(rank),
      ranks_(ranks),
      cell_bytes_(cell_bytes_for(ranks)),
      counters_(reinterpret_cast<Counter*>(memory)),
      cells_(memory + sizeof(Counter) * phase_count * ranks) {}

Staging::Turn Staging::reserve(std::span<const Extent> blocks) {
  const int64_t first = reserved_;
  reserved_ += divide_up(std::ranges::max(blocks, {}, &Extent::bytes).bytes, cell_bytes_);
  return {first, reserved_};
}

bool Staging::advance(const Collective& collective, std::span<const Extent> blocks, Turn turn,
                      bool& moved) {
  if (own_[gather] < turn.first) return false;
  for (bool again = true; again; moved |= again) {
    again = false;
    for (const Phase phase : {scatter, reduce, gather}) {
      if (!may_start(phase, turn)) continue;
      run(phase, collective, blocks, turn);
      counters_[phase * ranks_ + rank_].chunks.store(++own_[phase], std::memory_order_release);
      again = true;
    }
  }
  return own_[gather] >= turn.end;
}

bool Staging::may_start(Phase phase, Turn turn) {
  const int64_t chunk = own_[phase];
  if (chunk >= turn.end) return false;
  // A scatter reuses the cells of an earlier chunk, which every rank must have gathered.
  const Phase before = phase == scatter ? gather : static_cast<Phase>(phase - 1);
  const int64_t needed = chunk + 1 - (phase == scatter ? chunks_in_flight : 0);
  return own_[before] >= needed && others_have_reached(before, needed);
}

bool Staging::others_have_reached(Phase phase, int64_t chunks) {
  if (others_[phase] >= chunks) return true;
  int64_t lowest = INT64_MAX;
  for (int rank = 0; rank < ranks_; ++rank) {
    if (rank == rank_) continue;
    lowest =
        std::min(lowest, counters_[phase * ranks_ + rank].chunks.load(std::memory_order_acquire));
    if (lowest < chunks) return false;
  }
  others_[phase] = lowest;
  return true;
}

void Staging::run(Phase phase, const Collective& collective, std::span<const Extent> blocks,
                  Turn turn) {
  const Signature::Terms& terms = collective.signature.terms;
  const int64_t chunk = own_[phase];
  const auto piece_of = [&](int owner) {
    const auto [offset, bytes] = blocks[owner];
    const int64_t done = std::min((chunk - turn.first) * cell_bytes_, bytes);
    return std::span(static_cast<std::byte*>(collective.values.raw()) + offset + done,
                     std::min(cell_bytes_, bytes - done));
  };
  const auto result_of = [&](int owner) { return cell(chunk, (owner + 1) % ranks_, owner); };
  const bool sums = terms.operation != Operation::allgather;
  const bool gathers = terms.operation != Operation::reduce_scatter;

  if (phase == reduce) {
    const std::span<std::byte> own = piece_of(rank_);
    if (!sums) return copy_between_cores(own.data(), result_of(rank_), std::ssize(own));
    return sum_arrays({cell(chunk, 0, rank_), cell_bytes_, ranks_, rank_, own.data()},
                      {own.data(), 0, gathers ? 2 : 1, 1, result_of(rank_)}, std::ssize(own),
                      terms.dtype, terms.reduction);
  }
  if (phase == scatter ? !sums : !gathers) return;
  for (int distance = 1; distance < ranks_; ++distance) {
    const int owner = (rank_ + distance) % ranks_;
    const std::span<std::byte> piece = piece_of(owner);
    if (phase == scatter) {
      copy_between_cores(piece.data(), cell(chunk, rank_, owner), std::ssize(piece));
    } else {
      copy_between_cores(result_of(owner), piece.data(), std::ssize(piece));
    }
  }
}

std::byte* Staging::cell(int64_t chunk, int writer, int owner) const {
  return cells_ + ((chunk % chunks_in_flight * ranks_ + owner) * ranks_ + writer) * cell_bytes_;
}

}  // namespace ringtrain
