// Measures what one rank's input costs per step in jobs of several sizes. It needs no MPI, because
// a rank plans and reads its share alone. docs/data.md has the method and the results.
#include <algorithm>
#include <cstdint>
#include <ctime>
#include <exception>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include "ringtrain/core/random.h"
#include "ringtrain/core/text.h"
#include "ringtrain/data/dataset.h"
#include "ringtrain/data/dataset_writer.h"
#include "ringtrain/data/stream_plan.h"

namespace ringtrain {
namespace {

constexpr int64_t examples = 2'000'000;

void write_images(const Path& path) {
  DatasetWriter writer(path);
  writer.start(ImageFeatures{.height = 28, .width = 28, .channels = 1, .classes = 10});
  const std::vector<uint8_t> pixels(784, 1);
  for (int64_t id = 0; id <= examples; ++id) {
    writer.add_image(id < examples ? SplitName::train : SplitName::dev, pixels, 0);
  }
  writer.commit();
}

void write_pairs(const Path& path) {
  DatasetWriter writer(path);
  writer.start(TextFeatures{.vocabulary_size = 100, .has_inputs = true});
  RandomStream random(1);
  for (int64_t id = 0; id <= examples; ++id) {
    const std::vector<int32_t> tokens(1 + random.below(57), 2);
    writer.add_text(id < examples ? SplitName::train : SplitName::dev, tokens, tokens);
  }
  writer.commit();
}

double bytes_read() {
  std::ifstream counters("/proc/self/io");
  std::string name;
  double bytes = 0;
  counters >> name >> bytes;
  return bytes;
}

struct Cost {
  double seconds = 0;  ///< Of CPU time
  double bytes = 0;
};

/// Per step, over the first epoch or its first 400 steps, from an empty block cache.
Cost cost_of(Split& split, int64_t batch, const Consumer& consumer, bool with_streams) {
  const auto plan =
      make_share_plan(split, {.global_batch_size = batch, .shuffle_seed = 1}, consumer, {},
                      with_streams ? initial_stream_offsets(split, batch) : std::vector<int64_t>());
  const double before = bytes_read();
  const std::clock_t start = std::clock();
  int steps = 0;
  for (int64_t epoch = 0; epoch == 0 && steps < 400; ++steps) {
    const Share share = plan->next();
    split.read(share.micro_batches[0]);
    epoch = share.next.epoch;
  }
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  return {seconds / steps, (bytes_read() - before) / steps};
}

void report(const Path& folder, const std::string& name, int64_t batch_per_rank) {
  for (const bool with_streams : {true, false}) {
    for (const int64_t ranks : {8, 1024}) {
      std::vector<Cost> costs;
      for (int64_t rank = 0; rank < (with_streams ? 7 : 1); ++rank) {
        const Dataset dataset = open_dataset(folder, name);
        costs.push_back(
            cost_of(*dataset.train, batch_per_rank * ranks, {rank, ranks}, with_streams));
      }
      std::ranges::sort(costs, {}, &Cost::seconds);
      const Cost median = costs[costs.size() / 2];
      std::cout << name << ", " << (with_streams ? "streams" : "windows") << ", " << ranks
                << " ranks: " << fixed(1e3 * median.seconds, 3) << " ms and "
                << fixed(median.bytes / 1e3, 0) << " kB per step\n";
    }
  }
}

}  // namespace
}  // namespace ringtrain

int main(int count, char** arguments) try {
  using namespace ringtrain;
  if (count != 2) {
    std::cerr << "Usage: input_cost FOLDER\nIt writes 2.1 GB of data sets there, once.\n";
    return 2;
  }
  const Path folder = arguments[1];
  if (const Path path = dataset_path(folder, "images"); !exists(path)) write_images(path);
  if (const Path path = dataset_path(folder, "pairs"); !exists(path)) write_pairs(path);
  report(folder, "images", 64);
  report(folder, "pairs", 4096);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "input_cost: " << error.what() << '\n';
  return 1;
}
