#pragma once

#include <sys/mman.h>

#include "ringtrain/comm/algorithms/node_memory.h"
#include "ringtrain/comm/algorithms/plan.h"

namespace ringtrain::simulator {

/// A collective on fp32 values. With several ranks per node, the values are in a shared buffer,
/// and `algorithm` is the one that the rails use between the nodes.
struct Call {
  Operation operation = Operation::allreduce;
  AllreduceAlgorithm algorithm = AllreduceAlgorithm::automatic;
  int64_t elements = 0;
};

/// Has the library plan one rank's collectives, as a Communicator would. The library asks a
/// Transport for the placement and for shared memory, and this one provides nothing else.
class Planner final : private Transport {
 public:
  explicit Planner(Placement placement)
      : placement_(std::move(placement)), topology_(placement_), memory_(*this, topology_) {}

  const Placement& placement() const override { return placement_; }

  /// Returns whether the collective works in shared memory.
  bool plan(const Call& call, Plan& plan) {
    Collective collective{
        .values = memory_.allocate(DType::fp32, call.elements, Copies::per_rank).values};
    Signature::Terms& terms = collective.signature.terms;
    terms = {.operation = call.operation, .dtype = DType::fp32, .elements = call.elements};
    if (collective.values) {
      collective.between_nodes = call.algorithm;
    } else {
      collective.values = Tensor::borrow(nullptr, DType::fp32, {call.elements});
      terms.algorithm = call.algorithm;
    }
    memory_.choose_algorithm(collective);
    plan.make(collective, *this, topology_);
    return terms.algorithm == AllreduceAlgorithm::shared_memory;
  }

 private:
  /// Planning reads no values, so all buffers are the same addresses with no memory behind them.
  Shared share(size_t bytes) override {
    constexpr size_t reserved = size_t{1} << 40;
    static void* const addresses =
        mmap(nullptr, reserved, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require(addresses != MAP_FAILED && bytes <= reserved, "cannot reserve addresses for a buffer");
    return {static_cast<std::byte*>(addresses)};
  }

  [[noreturn]] static void unused() { fail("planning must not communicate"); }
  Request send(Route /*to*/, std::span<const std::byte> /*bytes*/) override { unused(); }
  Request receive(Route /*from*/, std::span<std::byte> /*bytes*/) override { unused(); }
  bool test(Request /*request*/) override { unused(); }
  std::unique_ptr<Transport> split(int /*group*/) override { unused(); }
  void send_control(const ControlMessage& /*message*/) override { unused(); }
  std::optional<ControlMessage> receive_control() override { unused(); }
  [[noreturn]] void end_job(const std::string& /*message*/, ExitCode /*code*/) override {
    unused();
  }

  Placement placement_;
  Topology topology_;
  NodeMemory memory_;
};

}  // namespace ringtrain::simulator
