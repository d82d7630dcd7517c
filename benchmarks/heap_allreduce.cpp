// Times ringtrain's all-reduce on a std::vector, for benchmarks/allreduce.
#include "peers/allreduce_timing.h"
#include "ringtrain/collectives.h"

int main() {
  return ringtrain::run([](ringtrain::Communicator& world) {
    const auto sum = [&](std::span<float> values) {
      world.allreduce(values);
      return values.data();
    };
    const auto keep_maxima = [&](std::span<double> values) {
      world.allreduce(values, ringtrain::Reduction::max);
    };
    TimedLibrary{world.rank(), world.size(), sum, keep_maxima, [&] { world.barrier(); }}.run();
  });
}
