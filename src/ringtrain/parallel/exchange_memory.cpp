#include "ringtrain/parallel/exchange_memory.h"

#include "ringtrain/core/log.h"
#include "ringtrain/parallel/full_sharding.h"

namespace ringtrain {

bool shares_memory(const DeviceInfo& device, AllreduceAlgorithm allreduce) {
  return device.host_memory && (allreduce == AllreduceAlgorithm::automatic ||
                                allreduce == AllreduceAlgorithm::shared_memory);
}

Tensor allocate_for_exchange(Backend& backend, Communicator& communicator,
                             AllreduceAlgorithm allreduce, DType dtype, int64_t elements,
                             std::string_view what, Copies copies) {
  if (!shares_memory(backend.info(), allreduce)) return zeros(backend, dtype, {elements});
  const auto [values, obstacle] =
      communicator.allocate_shared(dtype, elements, copies, concat("sharing ", what));
  if (values) return values;
  if (obstacle.empty()) return zeros(backend, dtype, {elements});

  const std::string problem = concat("the ranks cannot share ", what, ": ", obstacle, ".\n");
  const char* fix =
      "Sharing needs space in /dev/shm (Docker: --shm-size), and an MPI with shared windows.";
  if (allreduce == AllreduceAlgorithm::shared_memory) {
    throw SharedError(concat(problem, fix, "\n--allreduce=auto works without shared memory."),
                      exit_bad_input);
  }
  Log(communicator.rank() == 0).warn(problem, "They use messages, which are slower.\n", fix);
  return zeros(backend, dtype, {elements});
}

FlatMemory training_memory(Backend& backend, Communicator& communicator,
                           const DeviceSettings& settings) {
  require(!shards_weights(settings.strategy), name_of(settings.strategy),
          " needs the problem's features as the last argument of training_memory().");
  const bool sharded = settings.strategy == Strategy::sharded;
  const auto allocate = [=, &backend, &communicator](FlatMemory::Role role, DType dtype,
                                                     int64_t elements) {
    const auto exchanged = [&](std::string_view what, Copies copies) {
      return allocate_for_exchange(backend, communicator, settings.allreduce, dtype, elements, what,
                                   copies);
    };
    if (role == FlatMemory::Role::gradients && !settings.compression) {
      return exchanged("the gradients", Copies::per_rank);
    }
    // With one copy per node, the other ranks of the node see a rank's update without any transfer.
    if (sharded && role == FlatMemory::Role::weights) {
      return exchanged("the weights", Copies::per_node);
    }
    // Only fp32 weights are sent between nodes, so with several nodes each rank converts its own.
    if (sharded && role == FlatMemory::Role::bf16_weights && communicator.nodes() == 1) {
      return exchanged("the bf16 weights", Copies::per_node);
    }
    return zeros(backend, dtype, {elements});
  };
  return {.parts = sharded ? communicator.size() : 1, .allocate = allocate};
}

FlatMemory training_memory(Backend& backend, Communicator& communicator,
                           const DeviceSettings& settings, const Features& features) {
  if (!shards_weights(settings.strategy)) return training_memory(backend, communicator, settings);
  return {.sharding = std::make_shared<FullSharding>(backend, communicator, settings, features)};
}

}  // namespace ringtrain
