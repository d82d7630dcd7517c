#include "ringtrain/tpu/row_packing.h"

#include <gmock/gmock.h>

#include <random>

namespace ringtrain {
namespace {

using testing::ElementsAre;
using Tokens = std::vector<int32_t>;

void append(TokenSequences& sequences, const Tokens& tokens) {
  sequences.tokens.insert(sequences.tokens.end(), tokens.begin(), tokens.end());
  sequences.offsets.push_back(static_cast<int32_t>(sequences.tokens.size()));
}

TextExamples examples_of(const std::vector<std::pair<Tokens, Tokens>>& pairs) {
  TextExamples examples;
  for (const auto& [inputs, targets] : pairs) {
    examples.ids.push_back(std::ssize(examples.ids));
    if (!inputs.empty()) append(examples.inputs, inputs);
    append(examples.targets, targets);
  }
  return examples;
}

Tokens plane_of(const Tokens& planes, PackedRows::Plane plane) {
  const int64_t cells = std::ssize(planes) / PackedRows::plane_count;
  return {planes.begin() + plane * cells, planes.begin() + (plane + 1) * cells};
}

/// Language-model examples of the given lengths.
class LengthsSplit final : public Split {
 public:
  explicit LengthsSplit(std::vector<int32_t> lengths) : lengths_(std::move(lengths)) {}

  int64_t size() const override { return std::ssize(lengths_); }
  std::vector<ExampleSize> sizes(int64_t first, int64_t count) override {
    std::vector<ExampleSize> sizes;
    for (int64_t id = first; id < first + count; ++id) sizes.push_back({0, lengths_[id]});
    return sizes;
  }
  Examples read(std::span<const int64_t> ids) override {
    std::vector<std::pair<Tokens, Tokens>> pairs;
    for (const int64_t id : ids) pairs.emplace_back(Tokens(), Tokens(lengths_[id], 2));
    return examples_of(pairs);
  }

 private:
  std::vector<int32_t> lengths_;
};

TEST(PackedRows, GivesEachExampleItsOwnSegmentAndPositions) {
  const TextExamples examples = examples_of({{{5}, {6, 7}}, {{2, 3, 4}, {8, 9}}});
  const Tokens planes = PackedRows(examples, {1, 5}).micro_batch(0);
  EXPECT_THAT(plane_of(planes, PackedRows::input_ids), ElementsAre(2, 3, 4, 5, 0));
  EXPECT_THAT(plane_of(planes, PackedRows::input_positions), ElementsAre(0, 1, 2, 0, 0));
  EXPECT_THAT(plane_of(planes, PackedRows::input_segments), ElementsAre(1, 1, 1, 2, 0));
  EXPECT_THAT(plane_of(planes, PackedRows::target_ids), ElementsAre(0, 8, 0, 6, 0));
  EXPECT_THAT(plane_of(planes, PackedRows::target_positions), ElementsAre(0, 1, 0, 1, 0));
  EXPECT_THAT(plane_of(planes, PackedRows::target_segments), ElementsAre(1, 1, 2, 2, 0));
  EXPECT_THAT(plane_of(planes, PackedRows::labels), ElementsAre(8, 9, 6, 7, -1));
}

TEST(PackedRows, KeepsTheTokensBeforeUnscoredTargets) {
  TextExamples examples = examples_of({{{}, {4}}, {{}, {unscored_token, 7}}});
  examples.previous_tokens = {3, 5, 6};
  const Tokens planes = PackedRows(examples, {1, 4}).micro_batch(0);
  EXPECT_THAT(plane_of(planes, PackedRows::target_ids), ElementsAre(5, 6, 3, 0));
  EXPECT_THAT(plane_of(planes, PackedRows::labels), ElementsAre(-1, 7, 4, -1));
}

TEST(PackedRows, LosesNoTokenWhenABatchNeedsSeveralMicroBatches) {
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp, bugprone-random-generator-seed)
  std::vector<std::pair<Tokens, Tokens>> pairs;
  for (int32_t id = 2; id < 500; ++id) {
    pairs.emplace_back(Tokens(1 + random() % 32, id), Tokens(1 + random() % 32, id));
  }
  const TextExamples examples = examples_of(pairs);
  const PackedRows rows(examples, {16, 128});
  ASSERT_GT(rows.micro_batches(), 3);
  EXPECT_GT(std::ssize(examples.targets.tokens), 0.9 * 128 * rows.used_rows());

  Tokens labels;
  Tokens inputs;
  for (int64_t index = 0; index < rows.micro_batches(); ++index) {
    const Tokens planes = rows.micro_batch(index);
    std::ranges::copy(plane_of(planes, PackedRows::labels), std::back_inserter(labels));
    std::ranges::copy(plane_of(planes, PackedRows::input_ids), std::back_inserter(inputs));
  }
  EXPECT_EQ(rows.unpack(labels), examples.targets.tokens);
  std::erase(inputs, padding_token);
  std::ranges::sort(inputs);
  EXPECT_EQ(inputs, examples.inputs.tokens);
}

TEST(RowShape, HoldsTheLongestExampleThatTrainingUses) {
  LengthsSplit split({10, 200, 300, 5000});
  EXPECT_EQ(row_length_for(split, 64), 128);
  EXPECT_EQ(row_length_for(split, 256), 256);
  EXPECT_EQ(row_length_for(split, 4000), 384);
  EXPECT_EQ(row_length_for(split, 0), 5120);
}

TEST(RowShape, DividesABatchAmongMicroBatchesAndDevices) {
  LengthsSplit split(std::vector<int32_t>(1000, 64));
  const auto batches = make_share_plan(split, {4096}, {}, {}, {});
  EXPECT_EQ(choose_shape(split, *batches, 128, 1, 8).rows, 32);
  EXPECT_EQ(choose_shape(split, *batches, 128, 2, 8).rows, 16);
  EXPECT_EQ(choose_shape(split, *batches, 128, 1, 5).rows, 35);
}

TEST(RowShape, GetsLongerAndNarrowerForALongDevExample) {
  const auto widened = [](size_t length) {
    const RowShape shape = widen_to_fit({64, 128}, examples_of({{Tokens(length, 2), {2}}}), 8);
    return std::pair(shape.rows, shape.length);
  };
  EXPECT_THAT(widened(128), testing::Pair(64, 128));
  EXPECT_THAT(widened(129), testing::Pair(16, 256));
  EXPECT_THAT(widened(600), testing::Pair(8, 1024));
}

}  // namespace
}  // namespace ringtrain
