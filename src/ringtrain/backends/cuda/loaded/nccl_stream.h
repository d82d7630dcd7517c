#pragma once

#include <functional>
#include <span>

#include "ringtrain/backends/cuda/loaded/functions.h"
#include "ringtrain/device/reduction.h"
#include "ringtrain/device/tensor.h"
#include "ringtrain/job/phase_deadline.h"

/// Collectives on another framework's GPU arrays. Any thread may call, one at a time. Every call
/// makes its GPU the thread's current one, because CUDA would otherwise open a context on GPU 0.
namespace ringtrain::loaded {

/// Marks the end of the work that has been queued on a stream so far.
class GpuEvent {
 public:
  GpuEvent(int device, Handle stream);
  GpuEvent(const GpuEvent&) = delete;
  GpuEvent& operator=(const GpuEvent&) = delete;
  ~GpuEvent();

  bool reached() const;
  /// Work that is queued on `stream` from now on waits for the mark. The host does not wait.
  void delay(Handle stream) const;

 private:
  int device_;
  Handle event_ = nullptr;
};

/// An NCCL communicator, and the stream on which its calls are queued.
class NcclStream {
 public:
  static NcclId new_id(int device);

  /// Waits for every rank, but ends the process after `timeout_seconds` (zero for never).
  NcclStream(int device, const NcclId& id, int rank, int ranks, double timeout_seconds);
  NcclStream(const NcclStream&) = delete;
  NcclStream& operator=(const NcclStream&) = delete;
  ~NcclStream();

  /// Later calls wait for the event.
  void follow(const GpuEvent& event) const { event.delay(stream_); }
  /// Launches the calls that `calls` makes as one NCCL group, and marks their end.
  std::shared_ptr<GpuEvent> launch(const std::function<void()>& calls) const;
  void fail_if_broken() const;
  Tensor zeros(DType dtype, int64_t elements) const;

  // Call these inside launch(). Offsets give each rank's block, in elements.
  void allreduce(const Tensor& values, Reduction reduction) const;
  /// All blocks have the size of `output`.
  void reduce_scatter(const Tensor& input, const Tensor& output, Reduction reduction) const;
  void allgather(const Tensor& input, const Tensor& output, std::span<const int64_t> offsets) const;
  void broadcast(const Tensor& values, int root) const;
  void send(const Tensor& values, int peer) const;
  void receive(const Tensor& values, int peer) const;

 private:
  int state() const;
  void wait_until_queued() const;

  int device_;
  double timeout_seconds_;
  Handle stream_ = nullptr;
  Handle communicator_ = nullptr;
  PhaseDeadline blocked_host_;
};

}  // namespace ringtrain::loaded
