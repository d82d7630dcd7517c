#include "ringtrain/parallel/direct_exchange.h"

#include "ringtrain/comm/gpu_link.h"

namespace ringtrain {

DirectExchange::DirectExchange(Backend& backend, Communicator& communicator)
    : backend_(backend),
      communicator_(communicator),
      done_(backend.make_event()),
      nccl_(backend.info().host_memory ? nullptr : join_devices(backend, communicator)) {}

void DirectExchange::sendrecv(const Tensor& values, int to, const Tensor& results, int from,
                              std::string_view label) {
  if (!nccl_) return communicator_.sendrecv(values, to, results, from, label);
  nccl_->sendrecv(values, to, results, from);
  wait_for_gpu(label);
}

void DirectExchange::broadcast(const Tensor& values, int root, std::string_view label) {
  if (!nccl_) return communicator_.wait(communicator_.start_broadcast(values, root, label));
  nccl_->broadcast(values, root);
  wait_for_gpu(label);
}

void DirectExchange::alltoall(const Tensor& values, const Tensor& results, std::string_view label) {
  const int64_t count = values.elements() / communicator_.size();
  Blocks blocks{results, {}};
  for (int rank = 0; rank <= communicator_.size(); ++rank) blocks.offsets.push_back(rank * count);
  if (nccl_) {
    nccl_->alltoall(values, blocks.offsets, results, blocks.offsets);
    return wait_for_gpu(label);
  }
  const int64_t own = blocks.offsets[communicator_.rank()];
  backend_.copy(values.slice(own, {count}), results.slice(own, {count}), Stream::collective);
  communicator_.wait(communicator_.start_alltoall(values, blocks.offsets, blocks, label));
}

void DirectExchange::wait_for_gpu(std::string_view label) {
  done_->record(Stream::collective);
  communicator_.wait_until([&] { return done_->reached(); }, label);
}

}  // namespace ringtrain
