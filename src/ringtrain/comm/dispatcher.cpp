#include "ringtrain/comm/dispatcher.h"

#include <algorithm>

#include "ringtrain/comm/algorithms/sum.h"
#include "ringtrain/comm/host_memory.h"

namespace ringtrain {
namespace {

std::string describe(const Tensor& values) {
  return counted(values.elements(), concat(name_of(values.dtype()), " value"));
}

}  // namespace

Dispatcher::Dispatcher(Communicator& communicator, GpuLink* gpu, std::string_view name)
    : communicator_(communicator),
      gpu_(gpu),
      pending_(std::make_unique<Pending::Work>(Pending::Work{communicator, std::string(name)})),
      work_(*pending_.work_) {
  if (gpu_ != nullptr) work_.gpu_event = gpu_->backend->make_event();
}

void Dispatcher::admit(const ConstBuffer& buffer) {
  require(buffer.is_on_gpu() == (gpu_ != nullptr), work_.name,
          ": some buffers are on the GPU and some are not. Give each kind a call of its own.");
  if (gpu_ != nullptr) gpu_->collectives->admit(buffer.tensor(), buffer.stream());
}

Tensor Dispatcher::allocate(DType dtype, int64_t elements) {
  Tensor values = gpu_ != nullptr ? gpu_->backend->allocate(dtype, {elements})
                                  : allocate_on_host(dtype, elements);
  work_.last_steps.emplace_back([values] {});
  return values;
}

void Dispatcher::copy(const Tensor& from, const Tensor& to) {
  if (from.elements() == 0) return;
  if (gpu_ != nullptr) return gpu_->backend->copy(from, to, Stream::collective);
  std::copy_n(static_cast<const std::byte*>(from.raw()), from.bytes(),
              static_cast<std::byte*>(to.raw()));
}

void Dispatcher::copy_back(const Tensor& from, const Tensor& to) {
  if (gpu_ != nullptr) return copy(from, to);
  work_.last_steps.emplace_back([from, to] {
    std::copy_n(static_cast<const std::byte*>(from.raw()), from.bytes(),
                static_cast<std::byte*>(to.raw()));
  });
}

void Dispatcher::allreduce(const Tensor& values, Reduction reduction) {
  if (gpu_ != nullptr) {
    compare_on_hosts(concat("allreduce (", name_of(reduction), ") of ", describe(values)));
    return gpu_->collectives->allreduce(values, reduction);
  }
  work_.last_ticket =
      communicator_.start_allreduce(values, AllreduceAlgorithm::automatic, work_.name, reduction);
  complete_average(values, reduction);
}

void Dispatcher::reduce_scatter(const Tensor& values, Reduction reduction, Portion own) {
  if (gpu_ != nullptr) {
    compare_on_hosts(concat("reduce-scatter (", name_of(reduction), ") of ", describe(values)));
    // NCCL's reduce-scatter supports only equal blocks.
    const bool even = values.elements() % communicator_.size() == 0;
    return even ? gpu_->collectives->reduce_scatter(values, reduction)
                : gpu_->collectives->allreduce(values, reduction);
  }
  work_.last_ticket = communicator_.start_reduce_scatter(values, AllreduceAlgorithm::automatic,
                                                         work_.name, {}, reduction);
  complete_average(values.slice(own.offset, {own.count}), reduction);
}

void Dispatcher::allgather(const Tensor& values, std::span<const int64_t> offsets) {
  if (gpu_ == nullptr) {
    work_.last_ticket = communicator_.start_allgather(values, work_.name, offsets);
    return;
  }
  compare_on_hosts("allgather of " + describe(values));
  const auto block = [&](int rank) {
    return values.slice(offsets[rank], {offsets[rank + 1] - offsets[rank]});
  };
  const auto ranks = std::views::iota(0, communicator_.size());
  if (std::ranges::all_of(ranks, [&](int rank) { return block(rank).elements() == offsets[1]; })) {
    return gpu_->collectives->allgather(values);
  }
  for (const int rank : ranks) gpu_->collectives->broadcast(block(rank), rank);
}

void Dispatcher::broadcast(const Tensor& values, int root) {
  if (gpu_ == nullptr) {
    work_.last_ticket = communicator_.start_broadcast(values, root, work_.name);
    return;
  }
  compare_on_hosts(concat("broadcast of ", describe(values), " from rank ", root));
  gpu_->collectives->broadcast(values, root);
}

void Dispatcher::alltoall(const Tensor& values, std::span<const int64_t> offsets,
                          const Blocks& results) {
  if (gpu_ != nullptr) {
    compare_on_hosts(concat("alltoall of ", name_of(values.dtype()), " values"));
    return gpu_->collectives->alltoall(values, offsets, results.values, results.offsets);
  }
  const int rank = communicator_.rank();
  const Shape own{offsets[rank + 1] - offsets[rank]};
  copy(values.slice(offsets[rank], own), results.values.slice(results.offsets[rank], own));
  work_.last_ticket = communicator_.start_alltoall(values, offsets, results, work_.name);
}

Pending Dispatcher::finish() {
  work_.record_gpu_event();
  return std::move(pending_);
}

void Dispatcher::compare_on_hosts(const std::string& call) {
  work_.last_ticket = communicator_.start_comparison(concat(work_.name, ": ", call, " on GPUs"));
}

void Dispatcher::complete_average(const Tensor& sums, Reduction reduction) {
  if (reduction != Reduction::average) return;
  work_.last_steps.emplace_back([sums, ranks = communicator_.size()] { divide(sums, ranks); });
}

}  // namespace ringtrain
