// NCCL's communicators, all-reduce, reduce-scatter, all-gather and broadcast.

#include <cuda_fp16.h>
#include <cuda_runtime_api.h>
#include <nccl.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <map>
#include <thread>

#include "gpu_emulator/machine/counts.h"
#include "gpu_emulator/machine/memory.h"
#include "gpu_emulator/machine/settings.h"
#include "gpu_emulator/machine/streams.h"
#include "gpu_emulator/stand_ins/devices.h"
#include "gpu_emulator/stand_ins/handles.h"
#include "gpu_emulator/stand_ins/link.h"
#include "gpu_emulator/stand_ins/numbers.h"

using namespace gpu_emulator;
using namespace std::chrono_literals;

namespace {

template <class Value>
Value combined(Value one, Value other, ncclRedOp_t op) {
  if (op == ncclMin) return std::min(one, other);
  if (op == ncclMax) return std::max(one, other);
  // Integers wrap round.
  using Wide = std::conditional_t<std::is_integral_v<Value>, uint64_t, Value>;
  return static_cast<Value>(op == ncclProd ? Wide(one) * Wide(other) : Wide(one) + Wide(other));
}

// `divisor` is 1 but for the last term of an average.
template <class Value>
void fold(std::byte* results, const std::byte* terms, size_t count, ncclRedOp_t op, int divisor) {
  for (size_t at = 0; at < count; ++at) {
    Value& result = reinterpret_cast<Value*>(results)[at];
    result = combined(result, reinterpret_cast<const Value*>(terms)[at], op) /
             static_cast<Value>(divisor);
  }
}

// Each hop of a ring rounds its partial result.
void fold_bf16(std::byte* results, const std::byte* terms, size_t count, ncclRedOp_t op,
               int divisor) {
  const Floats values{results, true};
  for (int64_t at = 0; at < static_cast<int64_t>(count); ++at) {
    values.store(at, combined(values.load(at), Floats{terms, true}.load(at), op) /
                         static_cast<float>(divisor));
  }
}

void fold_fp16(std::byte* results, const std::byte* terms, size_t count, ncclRedOp_t op,
               int divisor) {
  for (size_t at = 0; at < count; ++at) {
    __half& result = reinterpret_cast<__half*>(results)[at];
    const float term = __half2float(reinterpret_cast<const __half*>(terms)[at]);
    result = __float2half(combined(__half2float(result), term, op) / static_cast<float>(divisor));
  }
}

struct Type {
  const char* name;
  size_t bytes;
  decltype(&fold_bf16) fold;
};

Type type_of(ncclDataType_t type) {
  const std::map<ncclDataType_t, Type> types{
      {ncclInt8, {"int8", 1, fold<int8_t>}},    {ncclUint8, {"uint8", 1, fold<uint8_t>}},
      {ncclInt32, {"int32", 4, fold<int32_t>}}, {ncclInt64, {"int64", 8, fold<int64_t>}},
      {ncclFloat32, {"fp32", 4, fold<float>}},  {ncclFloat64, {"fp64", 8, fold<double>}},
      {ncclBfloat16, {"bf16", 2, fold_bf16}},   {ncclFloat16, {"fp16", 2, fold_fp16}}};
  demand(types.contains(type), "NCCL's type ", type, " is not emulated");
  return types.at(type);
}

constexpr int every_rank = -1;

// A reduce-scatter or an all-gather is one of these for each rank; the others are just one.
struct Movement {
  int from = every_rank;  ///< Whose values are summed
  int to = every_rank;
  size_t send_offset = 0;
  size_t receive_offset = 0;
};

// One collective, which takes a round of the clique for each piece of each movement.
struct Collective {
  bool ready() const {
    if (link->aborted) return true;
    if (link->is_down() || link->finished != sequence) return false;
    return posted ? link->may_read() : link->may_post();
  }

  bool step() {
    if (link->aborted) return true;
    const auto [from, to, send_offset, receive_offset] = movements[moved];
    const size_t piece = std::min(bytes - done, Clique::piece_bytes);
    posted = !posted;
    if (posted) {
      link->post(call, includes_own(from) ? std::span(send + send_offset + done, piece)
                                          : std::span<const std::byte>());
      return false;
    }
    if (includes_own(to)) {
      std::byte* result = receive + receive_offset + done;
      std::copy_n(link->piece_of(std::max(from, 0)), piece, result);
      for (int rank = 1; from == every_rank && rank < link->ranks(); ++rank) {
        const int divisor = op == ncclAvg && rank + 1 == link->ranks() ? link->ranks() : 1;
        type.fold(result, link->piece_of(rank), piece / type.bytes, op, divisor);
      }
    }
    link->finish_round();
    done += piece;
    if (done < bytes) return false;
    done = 0;
    if (++moved < movements.size()) return false;
    ++link->finished;
    return true;
  }

  bool includes_own(int ranks) const { return ranks == every_rank || ranks == link->rank(); }

  std::shared_ptr<Link> link;
  int64_t sequence;
  std::string call;
  Type type;
  std::vector<Movement> movements;
  const std::byte* send;
  std::byte* receive;
  size_t bytes;  ///< Of each movement
  ncclRedOp_t op;
  size_t moved = 0;
  size_t done = 0;
  bool posted = false;
};

[[noreturn]] void hang() {
  while (true) std::this_thread::sleep_for(1h);
}

void serve_other_ranks(const std::stop_token& stop, const std::shared_ptr<Link>& link) {
  while (!stop.stop_requested()) {
    std::this_thread::sleep_for(5ms);
    if (link->is_awaited()) advance_if_host_is_away([&] { return !link->is_awaited(); });
  }
}

// `plan` is given the number of ranks and the bytes of `count` elements.
ncclResult_t queue_collective(const std::string& name, const void* send, void* receive,
                              size_t count, ncclDataType_t datatype, ncclComm_t comm,
                              cudaStream_t stream,
                              const std::function<std::vector<Movement>(int, size_t)>& plan,
                              ncclRedOp_t op = ncclSum) {
  const HostCall call;
  const auto link = live(comm, name).link;
  use_device(name);
  const Type type = type_of(datatype);
  const size_t bytes = count * type.bytes;
  const std::vector<Movement> movements = plan(link->ranks(), bytes);
  const int root = movements.size() == 1 ? movements[0].from : every_rank;
  const auto collective = std::make_shared<Collective>(Collective{
      .link = link,
      .sequence = link->queued++,
      .call =
          text(name, " of ", count, ' ', type.name, op == ncclSum ? "" : text(" by operator ", op),
               root == every_rank ? "" : text(" from rank ", root)),
      .type = type,
      .movements = movements,
      .send = static_cast<const std::byte*>(send),
      .receive = static_cast<std::byte*>(receive),
      .bytes = bytes,
      .op = op});
  if (collective->includes_own(root)) {
    check_range(Space::device, send, movements.back().send_offset + bytes, type.bytes,
                name + "'s sendbuff");
  }
  check_range(Space::device, receive, movements.back().receive_offset + bytes, type.bytes,
              name + "'s recvbuff");
  ++counts().nccl_collectives;
  checked(stream, name).carries_collectives = true;
  return link->launch([=] {
    stream->queue.push_back({.name = name,
                             .ready = [collective] { return collective->ready(); },
                             .step = [collective] { return collective->step(); }});
  });
}

int current_bus_id() {
  cudaDeviceProp properties{};
  demand(cudaGetDeviceProperties(&properties, selected_device()) == cudaSuccess, "NCCL has no GPU");
  return properties.pciBusID;
}

// NCCL defines what happens to overlapping buffers only if one is the rank's block of the other.
void check_overlap(const std::string& name, const void* whole, const void* block, size_t bytes,
                   const Link& link) {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(block) - reinterpret_cast<uintptr_t>(whole);
  demand(offset >= link.ranks() * bytes || offset == link.rank() * bytes, name,
         " works in place on another rank's block");
}

}  // namespace

const char* ncclGetErrorString(ncclResult_t result) {
  switch (result) {
    case ncclSuccess:
      return "no error";
    case ncclInProgress:
      return "NCCL operation in progress";
    case ncclInvalidArgument:
      return "invalid argument (run with NCCL_DEBUG=WARN for details)";
    case ncclInvalidUsage:
      return "invalid usage (run with NCCL_DEBUG=WARN for details)";
    case ncclRemoteError:
      return "remote process exited or there was a network error";
    default:
      return "unknown result code";
  }
}

const char* ncclGetLastError(ncclComm_t /*comm*/) {
  return settings().nccl_error ? "the emulated network is down" : "";
}

ncclResult_t ncclGetVersion(int* version) {
  *version = settings().nccl_version;
  return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* uniqueId) {
  *uniqueId = Clique::new_id();
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int nranks, ncclUniqueId commId, int rank) {
  if (settings().nccl_init_hangs) hang();
  const int bus_id = current_bus_id();
  const HostCall call;
  use_device("ncclCommInitRank");
  const auto link = std::make_shared<Link>(commId, rank, nranks, bus_id);
  if (link->shares_a_device()) return ncclInvalidUsage;
  const char* algorithm = std::getenv("NCCL_ALGO");
  counts().nccl_algorithm = algorithm != nullptr ? algorithm : "";
  counts().nccl_rank = rank;
  const char* blocking = std::getenv("NCCL_COMM_BLOCKING");
  link->blocking = blocking == nullptr || std::string_view(blocking) != "0";
  // This call never returns ncclInProgress; only the communicator's state says so.
  link->launch([] {});
  *comm = create_handle<ncclComm>();
  **comm = {link, std::jthread(serve_other_ranks, link)};
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* asyncError) {
  const HostCall call;
  Link& link = *live(comm, "ncclCommGetAsyncError").link;
  *asyncError = settings().nccl_error && link.is_down() ? ncclRemoteError : link.poll();
  return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  HostCall call;
  Link& link = *live(comm, "ncclCommDestroy").link;
  if (link.in_progress) return ncclInvalidArgument;
  call.block_until([&] { return link.finished == link.queued; });
  link.leave();
  destroy_handle(comm, "ncclCommDestroy");
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  if (settings().nccl_abort_hangs) hang();
  const HostCall call;
  live(comm, "ncclCommAbort").link->aborted = true;
  destroy_handle(comm, "ncclCommAbort");
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* sendbuff, void* recvbuff, size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream) {
  return queue_collective(
      "ncclAllReduce", sendbuff, recvbuff, count, datatype, comm, stream,
      [](int /*ranks*/, size_t /*bytes*/) { return std::vector<Movement>(1); }, op);
}

ncclResult_t ncclReduceScatter(const void* sendbuff, void* recvbuff, size_t recvcount,
                               ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                               cudaStream_t stream) {
  const auto plan = [&](int ranks, size_t bytes) {
    check_overlap("ncclReduceScatter", sendbuff, recvbuff, bytes, *comm->link);
    std::vector<Movement> movements(ranks);
    for (int rank = 0; rank < ranks; ++rank) {
      movements[rank] = {.to = rank, .send_offset = rank * bytes};
    }
    return movements;
  };
  return queue_collective("ncclReduceScatter", sendbuff, recvbuff, recvcount, datatype, comm,
                          stream, plan, op);
}

ncclResult_t ncclAllGather(const void* sendbuff, void* recvbuff, size_t sendcount,
                           ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream) {
  const auto plan = [&](int ranks, size_t bytes) {
    check_overlap("ncclAllGather", recvbuff, sendbuff, bytes, *comm->link);
    std::vector<Movement> movements(ranks);
    for (int rank = 0; rank < ranks; ++rank) {
      movements[rank] = {.from = rank, .receive_offset = rank * bytes};
    }
    return movements;
  };
  return queue_collective("ncclAllGather", sendbuff, recvbuff, sendcount, datatype, comm, stream,
                          plan);
}

ncclResult_t ncclBroadcast(const void* sendbuff, void* recvbuff, size_t count,
                           ncclDataType_t datatype, int root, ncclComm_t comm,
                           cudaStream_t stream) {
  const auto plan = [&](int ranks, size_t /*bytes*/) {
    demand(root >= 0 && root < ranks, "ncclBroadcast has no such root");
    return std::vector<Movement>{{.from = root}};
  };
  return queue_collective("ncclBroadcast", sendbuff, recvbuff, count, datatype, comm, stream, plan);
}
