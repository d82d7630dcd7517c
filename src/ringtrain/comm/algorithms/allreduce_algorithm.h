#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace ringtrain {

/// The values of --allreduce. docs/collectives.md compares them.
enum class AllreduceAlgorithm : uint8_t {
  automatic,
  nccl,  ///< Only for values on a GPU
  ring,
  mpi,
  reduce_to_one,
  recursive_doubling,
  /// A Communicator treats this like `automatic`: it uses shared memory wherever the values allow.
  shared_memory,
  halving_doubling,
};

/// An older name, kept for existing programs.
using Allreduce = AllreduceAlgorithm;

/// Every algorithm, with the name that --allreduce takes for it.
std::vector<std::pair<std::string, AllreduceAlgorithm>> allreduce_names();
const std::string& name_of(AllreduceAlgorithm algorithm);

}  // namespace ringtrain
