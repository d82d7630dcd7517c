#include <nccl.h>

#include <cstring>
#include <exception>
#include <thread>

#include "ringtrain/backends/cuda/blocking_call.h"
#include "ringtrain/backends/cuda/check.h"
#include "ringtrain/backends/cuda/cuda_backend.h"
#include "ringtrain/core/environment.h"
#include "ringtrain/core/error.h"
#include "ringtrain/core/log.h"
#include "ringtrain/core/set_environment.h"

namespace ringtrain::cuda {
namespace {

std::string failure_of(ncclResult_t status, const char* call) {
  // The text is the process's last warning; NCCL ignores the argument.
  const std::string_view detail = trim(ncclGetLastError(nullptr));
  return concat(call, " failed: ", ncclGetErrorString(status), detail.empty() ? "" : ": ", detail,
                ". NCCL_DEBUG=WARN shows more. On nodes with NVSwitch, NCCL_NVLS_ENABLE=0 often ",
                "fixes an error at start-up. --allreduce=mpi does without NCCL.");
}

void check(ncclResult_t status, const char* call) {
  if (status != ncclSuccess) fail(failure_of(status, call));
}

ncclDataType_t type_of(const Tensor& tensor) {
  switch (tensor.dtype()) {
    case DType::fp32:
      return ncclFloat32;
    case DType::bf16:
      return ncclBfloat16;
    case DType::fp64:
      return ncclFloat64;
    case DType::int32:
      return ncclInt32;
    case DType::int64:
      return ncclInt64;
    case DType::uint8:
      return ncclUint8;
    default:
      fail("Buffer::on_gpu does not take ", name_of(tensor.dtype()), " values");
  }
}

ncclRedOp_t operator_of(Reduction reduction) {
  constexpr std::array operators{ncclSum, ncclAvg, ncclMin, ncclMax, ncclProd};
  return operators[static_cast<size_t>(reduction)];
}

void require_on_current_gpu(const Tensor& values) {
  int device = 0;
  cuda::check(cudaGetDevice(&device), "cudaGetDevice");
  cudaPointerAttributes memory{};
  cuda::check(cudaPointerGetAttributes(&memory, values.raw()), "cudaPointerGetAttributes");
  if (memory.type != cudaMemoryTypeManaged &&
      (memory.type != cudaMemoryTypeDevice || memory.device != device)) {
    fail("Buffer::on_gpu was given memory that is not on GPU ", device,
         ". Get it from cudaMalloc after cudaSetDevice, or pass host memory as a plain Buffer.");
  }
}

// NCCL takes its choice of algorithms only from the environment, which it reads each time that it
// makes a communicator. Its threads may be running by then.
class TemporarySetting {
 public:
  TemporarySetting(const char* name, const char* value) : name_(name), before_(environment(name)) {
    set_environment(name, value);
  }
  TemporarySetting(const TemporarySetting&) = delete;
  TemporarySetting& operator=(const TemporarySetting&) = delete;
  ~TemporarySetting() { set_environment(name_, before_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

class NcclCollectives final : public DeviceCollectives, private AsynchronousWork {
 public:
  NcclCollectives(std::shared_ptr<Streams> streams, const CollectiveGroup& group)
      : streams_(std::move(streams)), rank_(group.rank), ranks_(group.ranks) {
    ncclUniqueId id;
    require(group.id.size() == sizeof id, "NCCL's id has ", sizeof id, " bytes, not ",
            group.id.size());
    std::memcpy(&id, group.id.data(), sizeof id);

    std::optional<TemporarySetting> ring;
    if (group.ring_only) ring.emplace("NCCL_ALGO", "Ring");

    const PhaseDeadline guard("NCCL's initialisation", streams_->timeout_seconds());
    check(ncclCommInitRank(&communicator_, group.ranks, id, group.rank), "ncclCommInitRank");
    // Unlike the collectives, that call may report success even if it is still in progress.
    complete(state(), "ncclCommInitRank");
    streams_->watch(*this);
  }
  NcclCollectives(const NcclCollectives&) = delete;
  NcclCollectives& operator=(const NcclCollectives&) = delete;

  ~NcclCollectives() override {
    streams_->forget(*this);
    // Destroying waits for queued collectives, which after a failure the other ranks may not join.
    const bool abort = streams_->broken() || std::uncaught_exceptions() > 0;
    const char* phase = abort ? "NCCL's abort" : "NCCL's shutdown";
    const PhaseDeadline guard(phase, streams_->timeout_seconds());
    const ncclResult_t status =
        abort ? ncclCommAbort(communicator_) : ncclCommDestroy(communicator_);
    if (status != ncclSuccess) print_diagnostic(failure_of(status, phase));
  }

  void admit(const Tensor& values, void* stream) override {
    // A rank that gives nothing may still receive, so it needs the order too.
    if (values.elements() > 0) require_on_current_gpu(values);
    if (!admitted_) {
      cudaEvent_t event = nullptr;
      cuda::check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreate");
      admitted_.reset(event);
    }
    const BlockingCall blocking;
    cuda::check(cudaEventRecord(admitted_.get(), static_cast<cudaStream_t>(stream)),
                "cudaEventRecord");
    cuda::check(cudaStreamWaitEvent((*streams_)[Stream::collective], admitted_.get(), 0),
                "cudaStreamWaitEvent");
  }

  void allreduce(const Tensor& values, Reduction reduction) override {
    if (values.elements() == 0) return;
    const BlockingCall blocking;
    complete(ncclAllReduce(values.raw(), values.raw(), static_cast<size_t>(values.elements()),
                           type_of(values), operator_of(reduction), communicator_,
                           (*streams_)[Stream::collective]),
             "ncclAllReduce");
  }

  void reduce_scatter(const Tensor& values, Reduction reduction) override {
    if (values.elements() == 0) return;
    const Tensor block = own_block(values);
    const BlockingCall blocking;
    complete(ncclReduceScatter(values.raw(), block.raw(), static_cast<size_t>(block.elements()),
                               type_of(values), operator_of(reduction), communicator_,
                               (*streams_)[Stream::collective]),
             "ncclReduceScatter");
  }

  void allgather(const Tensor& values) override {
    if (values.elements() == 0) return;
    const Tensor block = own_block(values);
    const BlockingCall blocking;
    complete(ncclAllGather(block.raw(), values.raw(), static_cast<size_t>(block.elements()),
                           type_of(values), communicator_, (*streams_)[Stream::collective]),
             "ncclAllGather");
  }

  void broadcast(const Tensor& values, int root) override {
    if (values.elements() == 0) return;
    const BlockingCall blocking;
    complete(ncclBroadcast(values.raw(), values.raw(), values.bytes(), ncclUint8, root,
                           communicator_, (*streams_)[Stream::collective]),
             "ncclBroadcast");
  }

  void alltoall(const Tensor& values, std::span<const int64_t> sent, const Tensor& results,
                std::span<const int64_t> received) override {
    cudaStream_t stream = (*streams_)[Stream::collective];
    const BlockingCall blocking;
    // In one group, or each send would wait for a receive that is queued behind it.
    check(ncclGroupStart(), "ncclGroupStart");
    for (int peer = 0; peer < ranks_; ++peer) {
      const Tensor from = values.slice(sent[peer], {sent[peer + 1] - sent[peer]});
      const Tensor to = results.slice(received[peer], {received[peer + 1] - received[peer]});
      check(ncclSend(from.raw(), from.bytes(), ncclUint8, peer, communicator_, stream), "ncclSend");
      check(ncclRecv(to.raw(), to.bytes(), ncclUint8, peer, communicator_, stream), "ncclRecv");
    }
    complete(ncclGroupEnd(), "ncclGroupEnd");
  }

  void sendrecv(const Tensor& values, int to, const Tensor& results, int from) override {
    cudaStream_t stream = (*streams_)[Stream::collective];
    const BlockingCall blocking;
    check(ncclGroupStart(), "ncclGroupStart");
    if (values) {
      check(ncclSend(values.raw(), values.bytes(), ncclUint8, to, communicator_, stream),
            "ncclSend");
    }
    if (results) {
      check(ncclRecv(results.raw(), results.bytes(), ncclUint8, from, communicator_, stream),
            "ncclRecv");
    }
    complete(ncclGroupEnd(), "ncclGroupEnd");
  }

 private:
  /// With NCCL_COMM_BLOCKING=0, which overrides any configuration of ours, a call returns before it
  /// has queued its work. Until it has, neither the communicator nor the stream may be used.
  void complete(ncclResult_t status, const char* call) const {
    while (status == ncclInProgress) {
      std::this_thread::yield();
      status = state();
    }
    check(status, call);
  }

  ncclResult_t state() const {
    ncclResult_t status = ncclSuccess;
    check(ncclCommGetAsyncError(communicator_, &status), "ncclCommGetAsyncError");
    return status;
  }

  Tensor own_block(const Tensor& values) const {
    const int64_t count = values.elements() / ranks_;
    require(count * ranks_ == values.elements(), "NCCL cannot cut ", values.elements(),
            " values into ", ranks_, " equal blocks");
    return values.slice(rank_ * count, {count});
  }

  void fail_if_broken() const override {
    const ncclResult_t status = state();
    if (status != ncclInProgress) check(status, "a collective between GPUs");
  }

  std::shared_ptr<Streams> streams_;
  int rank_;
  int ranks_;
  ncclComm_t communicator_ = nullptr;
  Owned<cudaEvent_t, cudaEventDestroy> admitted_;
  PhaseDeadline blocked_host_{"a call into CUDA or NCCL", streams_->timeout_seconds(),
                              BlockingCall::observer()};
};

}  // namespace

std::vector<std::byte> CudaBackend::new_group_id() {
  const PhaseDeadline guard("NCCL's initialisation", streams_->timeout_seconds());
  ncclUniqueId id;
  check(ncclGetUniqueId(&id), "ncclGetUniqueId");
  const auto bytes = std::as_bytes(std::span(&id, 1));
  return {bytes.begin(), bytes.end()};
}

std::unique_ptr<DeviceCollectives> CudaBackend::join_group(const CollectiveGroup& group) {
  return std::make_unique<NcclCollectives>(streams_, group);
}

}  // namespace ringtrain::cuda
