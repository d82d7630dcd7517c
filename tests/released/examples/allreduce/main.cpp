// mpirun -n 4 ./allreduce
#include <ringtrain/collectives.h>

#include <iostream>
#include <vector>

int main() {
  return ringtrain::run([](ringtrain::Communicator& world) {
    const auto own = static_cast<float>(world.rank() + 1);
    std::vector<float> values{own, 10 * own};

    world.allreduce(values, ringtrain::Reduction::sum, "values");

    if (world.rank() == 0) {
      std::cout << "The sums over " << world.size() << " ranks: " << values[0] << ' ' << values[1]
                << '\n';
    }
  });
}
