#include "ringtrain/comm/async/gpu_queue.h"

#include "ringtrain/comm/async/host_calls.h"

namespace ringtrain {

void GpuQueue::admit(Request& request) {
  const Call& call = request.call;
  if (device_ >= 0 && call.device != device_) {
    refuse(call.name, ": the array is on GPU ", call.device, ", but this rank has used GPU ",
           device_, " in this group. Start one rank per GPU.");
  }
  loaded::nccl();  // Without NCCL, the caller gets an error before anything is queued.
  request.inputs_ready = std::make_shared<loaded::GpuEvent>(call.device, call.stream);
  device_ = call.device;
}

Task GpuQueue::connect(int device) {
  constexpr const char* label = "the first call on GPUs, which every rank must make";
  loaded::NcclId id{};
  if (communicator_.rank() == 0) id = loaded::NcclStream::new_id(device);
  const Tensor bytes = Tensor::borrow(id.data(), DType::uint8, {std::ssize(id)});
  co_await finished(communicator_, communicator_.start_broadcast(bytes, 0, label));
  // The watchdog cannot see into NCCL's initialisation, so the ranks first meet in a barrier.
  co_await finished(communicator_, communicator_.start_barrier(label));
  nccl_ = std::make_unique<loaded::NcclStream>(device, id, communicator_.rank(),
                                               communicator_.size(), communicator_.stall_timeout());
}

void GpuQueue::push(std::vector<SharedRequest> batch) {
  flush();
  if (!batch.empty()) waiting_.push_back(std::move(batch));
}

void GpuQueue::push_message(const SharedRequest& request) {
  if (!std::exchange(holds_messages_, true)) waiting_.emplace_back();
  waiting_.back().push_back(request);
}

void GpuQueue::advance() {
  if (!nccl_) return;
  for (; waiting_.size() > (holds_messages_ ? 1U : 0U); waiting_.pop_front()) {
    launch(waiting_.front());
    running_.push_back(std::move(waiting_.front()));
  }
  for (; !running_.empty() && running_.front().front()->outputs_ready->reached();
       running_.pop_front()) {
    for (const SharedRequest& request : running_.front()) request->gpu_done = true;
  }
  if (!running_.empty()) nccl_->fail_if_broken();
}

void GpuQueue::launch(const Batch& batch) {
  for (const SharedRequest& request : batch) {
    Tensor& output = request->call.output;
    if (request->inputs_ready) {
      nccl_->follow(*request->inputs_ready);
    } else {
      // The program has not made this call, because the rank has joined.
      output = nccl_->zeros(output.dtype(), output.elements());
    }
  }
  const auto end = nccl_->launch([&] {
    for (const SharedRequest& request : batch) queue(request->call);
  });
  for (const SharedRequest& request : batch) request->outputs_ready = end;
}

void GpuQueue::queue(const Call& call) const {
  switch (call.kind) {
    case Call::Kind::allreduce:
      return nccl_->allreduce(call.output, call.reduction);
    case Call::Kind::broadcast:
      return nccl_->broadcast(call.output, call.peer);
    case Call::Kind::allgather:
      return nccl_->allgather(call.input, call.output, call.output_offsets);
    case Call::Kind::reduce_scatter:
      return nccl_->reduce_scatter(call.input, call.output, call.reduction);
    case Call::Kind::send:
      return nccl_->send(call.output, call.peer);
    case Call::Kind::receive:
      return nccl_->receive(call.output, call.peer);
    case Call::Kind::alltoall:
      for (int peer = 0; peer < communicator_.size(); ++peer) {
        nccl_->send(block_of(call.input, call.input_offsets, peer), peer);
        nccl_->receive(block_of(call.output, call.output_offsets, peer), peer);
      }
      return;
    default:
      fail("NCCL has no ", call.describe());
  }
}

}  // namespace ringtrain
