#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ringtrain/backends/cuda/loaded/nccl_stream.h"
#include "ringtrain/core/clock.h"
#include "ringtrain/device/reduction.h"
#include "ringtrain/device/tensor.h"

namespace ringtrain {

/// One call of a program on its own arrays, which must stay valid until the call is done.
struct Call {
  /// src/python/ringtrain/_library.py repeats this order.
  enum class Kind : uint8_t {
    allreduce,
    adasum,  ///< With Reduction::average, each node first averages the values of its ranks.
    broadcast,
    allgather,
    reduce_scatter,
    alltoall,
    barrier,
    send,
    receive,
    join,    ///< Horovod's join: this rank adds zeros to the others' sums, until all have joined.
    finish,  ///< The rank's last call
  };

  Kind kind = Kind::barrier;
  std::string name;
  /// The shape as the program sees it. Ranks that match their calls by name compare it too.
  std::string shape;
  Tensor input;   ///< Empty if the call works in place
  Tensor output;  ///< For a send, the values
  /// Where each rank's block begins, followed by the end of the last block.
  std::vector<int64_t> input_offsets;
  std::vector<int64_t> output_offsets;
  Reduction reduction = Reduction::sum;
  int peer = 0;  ///< The root, the receiver or the sender. A receive may give Route::any_peer.
  int64_t tag = 0;
  int device = -1;         ///< The GPU that has the arrays, or -1 for host memory
  void* stream = nullptr;  ///< On a GPU, the call starts after the work that is on this stream.

  bool is_message() const { return kind == Kind::send || kind == Kind::receive; }
  bool on_gpu() const { return device >= 0 && kind != Kind::join; }
  /// What all ranks must agree on: "allreduce (sum) of 1,000 fp32 values".
  std::string describe() const;
  /// Refuses a call that cannot work on this rank.
  void validate(int rank, int ranks) const;
};

inline Tensor block_of(const Tensor& values, std::span<const int64_t> offsets, int rank) {
  return values.slice(offsets[rank], {offsets[rank + 1] - offsets[rank]});
}

/// A call in flight. Without the engine's lock, only `done` may be read.
struct Request {
  explicit Request(Call made) : call(std::move(made)) {}

  /// A long wait consists of many short ones, so this stays true for a moment after each.
  bool is_awaited() const { return waiters > 0 || (since_wait && since_wait->seconds() < 1); }

  Call call;
  std::string description;  ///< Filled in where calls are matched by name
  std::atomic<bool> done = false;
  /// Whether the hosts have moved the data or, for a GPU, have compared their calls.
  bool host_done = false;
  bool gpu_done = false;
  int waiters = 0;
  std::optional<Stopwatch> since_wait;
  /// The sender of a received message, or the rank that joined last.
  int result = -1;
  std::shared_ptr<loaded::GpuEvent> inputs_ready;
  std::shared_ptr<loaded::GpuEvent> outputs_ready;  ///< Null until NCCL has the call
};

using SharedRequest = std::shared_ptr<Request>;

}  // namespace ringtrain
