#include "ringtrain/backends/cuda/loaded/nccl_stream.h"

#include <algorithm>
#include <ranges>
#include <thread>

#include "ringtrain/backends/cuda/blocking_call.h"
#include "ringtrain/core/error.h"

namespace ringtrain::loaded {
namespace {

constexpr int nccl_bytes = nccl_types[static_cast<size_t>(DType::uint8)];

void check_cuda(int status, const char* call) {
  if (status != 0) fail(call, " failed: ", cuda().error_string(status), '.');
}

void check_nccl(int status, const char* call) {
  if (status == 0 || status == nccl_in_progress) return;
  const std::string_view detail = trim(nccl().last_error(nullptr));
  fail(call, " failed: ", nccl().error_string(status), detail.empty() ? "" : ": ", detail,
       ". Check that each rank has a GPU of its own. NCCL_DEBUG=WARN shows more.");
}

void call_cuda(const auto& function, auto... arguments) {
  check_cuda(function(arguments...), function.name());
}

void call_nccl(const auto& function, auto... arguments) {
  check_nccl(function(arguments...), function.name());
}

int type_of(const Tensor& values) { return nccl_types.at(static_cast<size_t>(values.dtype())); }
int operator_of(Reduction reduction) { return nccl_operators.at(static_cast<size_t>(reduction)); }

}  // namespace

GpuEvent::GpuEvent(int device, Handle stream) : device_(device) {
  call_cuda(cuda().set_device, device);
  call_cuda(cuda().create_event, &event_, cuda_event_disable_timing);
  call_cuda(cuda().record_event, event_, stream);
}

GpuEvent::~GpuEvent() {
  cuda().set_device(device_);
  cuda().destroy_event(event_);
}

bool GpuEvent::reached() const {
  call_cuda(cuda().set_device, device_);
  const int status = cuda().query_event(event_);
  if (status == cuda_not_ready) {
    cuda().last_error();  // Otherwise the framework could find it after its next kernel.
    return false;
  }
  check_cuda(status, "work on the GPU");
  return true;
}

void GpuEvent::delay(Handle stream) const {
  call_cuda(cuda().set_device, device_);
  call_cuda(cuda().wait_for_event, stream, event_, 0U);
}

NcclId NcclStream::new_id(int device) {
  call_cuda(cuda().set_device, device);
  NcclId id{};
  call_nccl(nccl().new_id, &id);
  return id;
}

NcclStream::NcclStream(int device, const NcclId& id, int rank, int ranks, double timeout_seconds)
    : device_(device),
      timeout_seconds_(timeout_seconds),
      blocked_host_("a call into NCCL", timeout_seconds,
                    ringtrain::cuda::BlockingCall::observer()) {
  const PhaseDeadline guard("NCCL's initialisation", timeout_seconds);
  call_cuda(cuda().set_device, device);
  int lowest = 0;
  int highest = 0;
  call_cuda(cuda().priority_range, &lowest, &highest);
  call_cuda(cuda().create_stream, &stream_, cuda_stream_non_blocking, highest);
  call_nccl(nccl().connect, &communicator_, ranks, id, rank);
  wait_until_queued();
}

NcclStream::~NcclStream() {
  const PhaseDeadline guard("NCCL's shutdown", timeout_seconds_);
  cuda().set_device(device_);
  nccl().destroy(communicator_);
  cuda().destroy_stream(stream_);
}

std::shared_ptr<GpuEvent> NcclStream::launch(const std::function<void()>& calls) const {
  call_cuda(cuda().set_device, device_);
  // NCCL connects two ranks when it first needs their link, and then waits for the peer.
  const ringtrain::cuda::BlockingCall blocking;
  call_nccl(nccl().start_group);
  calls();
  call_nccl(nccl().end_group);
  wait_until_queued();
  return std::make_shared<GpuEvent>(device_, stream_);
}

void NcclStream::fail_if_broken() const { check_nccl(state(), "a collective between GPUs"); }

int NcclStream::state() const {
  int status = 0;
  call_nccl(nccl().state, communicator_, &status);
  return status;
}

// With NCCL_COMM_BLOCKING=0, a call returns before it has queued its work.
void NcclStream::wait_until_queued() const {
  while (state() == nccl_in_progress) std::this_thread::yield();
  fail_if_broken();
}

Tensor NcclStream::zeros(DType dtype, int64_t elements) const {
  const size_t bytes = std::max<size_t>(elements * size_of(dtype), 1);
  void* memory = nullptr;
  call_cuda(cuda().set_device, device_);
  call_cuda(cuda().allocate, &memory, bytes);
  const Tensor values({memory, [](void* block) { cuda().free(block); }}, dtype, {elements});
  call_cuda(cuda().set, memory, 0, bytes, stream_);
  return values;
}

void NcclStream::allreduce(const Tensor& values, Reduction reduction) const {
  if (values.elements() == 0) return;
  call_nccl(nccl().allreduce, values.raw(), values.raw(), values.elements(), type_of(values),
            operator_of(reduction), communicator_, stream_);
}

void NcclStream::reduce_scatter(const Tensor& input, const Tensor& output,
                                Reduction reduction) const {
  if (output.elements() == 0) return;
  call_nccl(nccl().reduce_scatter, input.raw(), output.raw(), output.elements(), type_of(output),
            operator_of(reduction), communicator_, stream_);
}

void NcclStream::allgather(const Tensor& input, const Tensor& output,
                           std::span<const int64_t> offsets) const {
  if (output.elements() == 0) return;
  const auto ranks = std::views::iota(0, static_cast<int>(offsets.size()) - 1);
  const auto count_of = [&](int rank) { return offsets[rank + 1] - offsets[rank]; };
  if (std::ranges::all_of(ranks, [&](int rank) { return count_of(rank) == offsets[1]; })) {
    return call_nccl(nccl().allgather, input.raw(), output.raw(), input.bytes(), nccl_bytes,
                     communicator_, stream_);
  }
  for (const int root : ranks) {
    const Tensor block = output.slice(offsets[root], {count_of(root)});
    if (block.elements() == 0) continue;
    call_nccl(nccl().broadcast, input.raw(), block.raw(), block.bytes(), nccl_bytes, root,
              communicator_, stream_);
  }
}

void NcclStream::broadcast(const Tensor& values, int root) const {
  if (values.elements() == 0) return;
  call_nccl(nccl().broadcast, values.raw(), values.raw(), values.bytes(), nccl_bytes, root,
            communicator_, stream_);
}

void NcclStream::send(const Tensor& values, int peer) const {
  call_nccl(nccl().send, values.raw(), values.bytes(), nccl_bytes, peer, communicator_, stream_);
}

void NcclStream::receive(const Tensor& values, int peer) const {
  call_nccl(nccl().receive, values.raw(), values.bytes(), nccl_bytes, peer, communicator_, stream_);
}

}  // namespace ringtrain::loaded
