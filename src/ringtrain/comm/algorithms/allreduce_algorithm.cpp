#include "ringtrain/comm/algorithms/allreduce_algorithm.h"

namespace ringtrain {

std::vector<std::pair<std::string, AllreduceAlgorithm>> allreduce_names() {
  using enum AllreduceAlgorithm;
  // In the order of the enum, which name_of() relies on.
  return {{"auto", automatic},
          {"nccl", nccl},
          {"ring", ring},
          {"mpi", mpi},
          {"reduce_to_one", reduce_to_one},
          {"recursive_doubling", recursive_doubling},
          {"shared_memory", shared_memory},
          {"halving_doubling", halving_doubling}};
}

const std::string& name_of(AllreduceAlgorithm algorithm) {
  static const auto names = allreduce_names();
  return names.at(static_cast<size_t>(algorithm)).first;
}

}  // namespace ringtrain
