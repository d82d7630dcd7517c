#pragma once

#include <array>
#include <string>
#include <string_view>

#include "ringtrain/comm/algorithms/allreduce_algorithm.h"
#include "ringtrain/comm/transport/transport.h"
#include "ringtrain/device/reduction.h"

namespace ringtrain {

enum class Operation : uint8_t {
  allreduce,
  allgather_lengths,
  together,
  reduce_scatter,
  allgather,
  alltoall,
  broadcast,
  comparison,
  barrier,
  allocate,
  finish,
};

/// Whether the operation has more than one algorithm.
inline bool has_algorithms(Operation operation) { return operation <= Operation::allgather; }

/// Whether the operation's values consist of one block per rank.
inline bool has_blocks(Operation operation) {
  return operation == Operation::reduce_scatter || operation == Operation::allgather;
}

/// One rank's description of a collective. It is sent as plain bytes, ahead of the data.
struct Signature {
  /// What all ranks must agree on.
  struct Terms {
    Operation operation = Operation::barrier;
    AllreduceAlgorithm algorithm = AllreduceAlgorithm::automatic;
    Reduction reduction = Reduction::sum;
    DType dtype = DType::uint8;
    int32_t root = 0;
    int64_t elements = 0;
    int64_t sequence = 0;
    int64_t place = -1;   ///< The offset of values in a shared buffer
    uint64_t digest = 0;  ///< See digest_of()

    bool operator==(const Terms&) const = default;
  };

  /// The label is used only in error messages, so a long one is truncated.
  using Label = std::array<char, 104>;

  Terms terms;
  Label label{};

  Signature() = default;
  Signature(const Terms& agreed, std::string_view full_label) : terms(agreed) {
    full_label.copy(label.data(), label.size() - 1);
  }

  /// "step 12, bucket 2: allreduce (ring) of 1,000 fp32 values"
  std::string describe() const;
};

uint64_t digest_of(std::string_view label, std::span<const int64_t> offsets);

[[noreturn]] void fail_on_mismatch(const Placement& placement, const Signature& ours, int peer,
                                   const Signature& theirs);

}  // namespace ringtrain
