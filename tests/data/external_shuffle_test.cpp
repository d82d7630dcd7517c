#include "ringtrain/data/external_shuffle.h"

#include <algorithm>
#include <numeric>

#include "ringtrain/data/dataset.h"
#include "ringtrain/data/dataset_writer.h"
#include "support/expect.h"
#include "support/scratch.h"

namespace ringtrain {
namespace {

/// Record n starts with n, and some records are longer than the smallest memory.
std::string record(int64_t number) { return concat(number, std::string(number % 300, ' ')); }

std::vector<int64_t> order_of(int64_t count, int64_t max_in_order, size_t memory_bytes) {
  const ScratchFolder folder;
  ExternalShuffle shuffle(folder / "scratch", max_in_order, memory_bytes);
  for (int64_t number = 0; number < count; ++number) shuffle.add(record(number));
  EXPECT_TRUE(is_empty(folder.path()));
  std::vector<int64_t> order;
  shuffle.drain([&](std::string_view found) {
    order.push_back(std::stoll(std::string(found)));
    EXPECT_EQ(found, record(order.back()));
  });
  return order;
}

std::vector<int64_t> ascending(int64_t count) {
  std::vector<int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

/// Pearson's statistic for the tenth that a number came from, against the tenth that it is in. For
/// a uniform shuffle it is near 81, and above 140 in fewer than one in 10,000.
double dependence_on_old_place(const std::vector<int64_t>& order) {
  const auto count = std::ssize(order);
  std::array<double, 100> cells{};
  for (int64_t at = 0; at < count; ++at)
    ++cells.at(10 * (10 * at / count) + 10 * order[at] / count);
  const double expected = static_cast<double>(count) / 100;
  return std::accumulate(cells.begin(), cells.end(), 0.0, [&](double sum, double cell) {
    return sum + (cell - expected) * (cell - expected) / expected;
  });
}

TEST(ExternalShuffle, KeepsTheOrderOfFewRecords) {
  EXPECT_EQ(order_of(500, 500, 100), ascending(500));
  EXPECT_NE(order_of(501, 500, 100), ascending(501));
  EXPECT_EQ(order_of(501, 500, 3000), order_of(501, 0, 1 << 30));
}

TEST(ExternalShuffle, GivesOneUniformOrderForAnySizeOfMemory) {
  std::vector<int64_t> order = order_of(5000, 10, 1 << 30);
  for (const size_t memory : {100, 3000, 100'000}) EXPECT_EQ(order_of(5000, 10, memory), order);
  EXPECT_LT(dependence_on_old_place(order), 140);
  std::ranges::sort(order);
  EXPECT_EQ(order, ascending(5000));
}

TEST(ExternalShuffle, ReportsAScratchFileThatCannotBeWritten) {
  ExternalShuffle shuffle("/nonexistent/scratch", 10, 1);
  EXPECT_THAT([&] { shuffle.add("a"); }, fails("shuffling in /nonexistent"));
}

TEST(DatasetWriter, ShufflesPairsOfTextThatExceedOneWindow) {
  constexpr int32_t count = 263'000;
  constexpr int32_t first = unknown_token + 1;
  const ScratchFolder folder;
  DatasetWriter writer(dataset_path(folder.path(), "pairs"));
  writer.start(TextFeatures{first + count, true});
  for (int32_t token = first; token < first + count; ++token)
    writer.add_text(SplitName::train, std::array{token}, std::array{token, token});
  writer.add_text(SplitName::dev, std::array{first}, std::array{first});
  writer.commit();

  const auto stored =
      std::get<TextExamples>(open_dataset(folder.path(), "pairs").train->read(ascending(count)));
  std::vector<int64_t> order;
  std::vector<int64_t> of_targets;
  for (size_t at = 0; at < count; ++at) {
    order.push_back(stored.inputs.tokens[2 * at] - first);
    of_targets.push_back(stored.targets.tokens[3 * at] - first);
  }
  EXPECT_TRUE(order == of_targets);
  EXPECT_LT(dependence_on_old_place(order), 140);
  std::ranges::sort(order);
  EXPECT_TRUE(order == ascending(count));
}

}  // namespace
}  // namespace ringtrain
