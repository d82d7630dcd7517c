// Simulates one job for benchmarks/simulate, which checks the flags and writes the input:
//
//   RANKS RANKS_PER_NODE NODES_PER_SWITCH UPLINKS BANDWIDTH LATENCY MEMORY_BANDWIDTH
//   compute SECONDS
//   OPERATION ALGORITHM BYTES
//
// The units are bytes and seconds. The last two kinds of line are the actions of every rank, in any
// number. The output is the time at which the last rank finishes, and the all-reduces that ran.

#include <iostream>

#include "rank.h"
#include "ringtrain/core/integers.h"

namespace ringtrain::simulator {
namespace {

template <class Value>
Value read(std::istream& input) {
  Value value{};
  require(static_cast<bool>(input >> value), "the input is incomplete");
  return value;
}

Action read_action(const std::string& name, std::istream& input) {
  if (name == "compute") return Compute{read<double>(input)};
  const std::map<std::string, Operation> operations{{"allreduce", Operation::allreduce},
                                                    {"reducescatter", Operation::reduce_scatter},
                                                    {"allgather", Operation::allgather},
                                                    {"broadcast", Operation::broadcast}};
  require(operations.contains(name), "there is no collective named ", name);
  const auto wanted = read<std::string>(input);
  const int64_t elements = read<int64_t>(input) / static_cast<int64_t>(sizeof(float));
  for (const auto& [known, algorithm] : allreduce_names()) {
    if (known == wanted) return Call{operations.at(name), algorithm, elements};
  }
  fail("there is no algorithm named ", wanted);
}

void simulate(std::istream& input) {
  const auto ranks = read<int>(input);
  const auto per_node = read<int>(input);
  Network network({static_cast<int>(divide_up(ranks, per_node)), read<int>(input), read<int>(input),
                   read<double>(input)});
  Job job{network, read<double>(input), read<double>(input)};
  for (std::string name; input >> name;) job.actions.push_back(read_action(name, input));

  Placement placement{.hosts = std::vector<std::string>(ranks)};
  for (int rank = 0; rank < ranks; ++rank) placement.nodes.push_back(rank / per_node);
  for (; placement.rank < ranks; ++placement.rank) {
    placement.local_rank = placement.rank % per_node;
    placement.local_size = std::min(per_node, ranks - (placement.rank - placement.local_rank));
    network.after(0, [&rank = job.ranks.emplace_back(job, placement)] { rank.resume(); });
  }
  network.run();

  double end = 0;
  for (const Rank& rank : job.ranks) {
    require(rank.end().has_value(), "the schedules deadlock");
    end = std::max(end, *rank.end());
  }
  std::cout << shortest(end);
  for (const AllreduceAlgorithm algorithm : job.algorithms) std::cout << ' ' << name_of(algorithm);
  std::cout << '\n';
}

}  // namespace
}  // namespace ringtrain::simulator

int main() {
  try {
    ringtrain::simulator::simulate(std::cin);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return ringtrain::exit_failed;
  }
}
