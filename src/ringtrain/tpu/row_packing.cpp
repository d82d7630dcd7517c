#include "ringtrain/tpu/row_packing.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "ringtrain/core/error.h"
#include "ringtrain/core/integers.h"

namespace ringtrain {
namespace {

/// Empty for the inputs of a language model.
std::span<const int32_t> sequence(const TokenSequences& all, size_t index) {
  if (all.tokens.empty()) return {};
  return std::span(all.tokens)
      .subspan(all.offsets[index], all.offsets[index + 1] - all.offsets[index]);
}

/// Of the inputs and of the targets.
using Lengths = std::pair<int32_t, int32_t>;

Lengths lengths_of(const TextExamples& examples, size_t index) {
  return {sequence(examples.inputs, index).size(), sequence(examples.targets, index).size()};
}

}  // namespace

// First-fit decreasing: the longest example goes first, into the first row where both sides fit.
PackedRows::PackedRows(const TextExamples& examples, RowShape shape)
    : examples_(examples), shape_(shape), places_(examples.ids.size()) {
  std::vector<size_t> order(places_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](size_t index) {
    const auto [inputs, targets] = lengths_of(examples, index);
    return std::pair(inputs + targets, targets);
  });

  std::vector<Place> ends;  // The last segment and the first free columns of each row
  Lengths previous;
  int64_t row = 0;
  for (const size_t index : order) {
    const Lengths lengths = lengths_of(examples, index);
    const int32_t inputs = lengths.first;
    const int32_t targets = lengths.second;
    require(std::max(inputs, targets) <= shape.length, "an example is longer than a row");
    // A row that had no room for the previous example has none for one of the same size.
    if (lengths != previous) row = 0;
    previous = lengths;
    const auto fits = [&](const Place& end) {
      return std::max(end.input_column + inputs, end.target_column + targets) <= shape.length;
    };
    row = std::find_if(ends.begin() + row, ends.end(), fits) - ends.begin();
    if (row == std::ssize(ends)) ends.push_back({.row = row});
    ++ends[row].segment;
    places_[index] = ends[row];
    ends[row].input_column += inputs;
    ends[row].target_column += targets;
  }
  used_rows_ = std::ssize(ends);
}

int64_t PackedRows::micro_batches() const { return divide_up(used_rows_, shape_.rows); }

std::vector<int32_t> PackedRows::micro_batch(int64_t index) const {
  const int64_t cells = shape_.rows * shape_.length;
  std::vector<int32_t> planes(plane_count * cells, padding_token);
  std::fill_n(planes.begin() + labels * cells, cells, unscored_token);
  for (size_t example = 0; example < places_.size(); ++example) {
    const Place& place = places_[example];
    if (place.row / shape_.rows != index) continue;
    const auto start = [&](Plane plane) {
      return planes.begin() + plane * cells + place.row % shape_.rows * shape_.length +
             (plane < target_ids ? place.input_column : place.target_column);
    };
    const auto inputs = sequence(examples_.inputs, example);
    std::ranges::copy(inputs, start(input_ids));
    std::iota(start(input_positions), start(input_positions) + std::ssize(inputs), 0);
    std::fill_n(start(input_segments), inputs.size(), place.segment);

    const auto targets = sequence(examples_.targets, example);
    if (examples_.previous_tokens.empty()) {
      std::copy_n(targets.begin(), targets.size() - 1, start(target_ids) + 1);
    } else {
      std::copy_n(examples_.previous_tokens.begin() + examples_.targets.offsets[example],
                  targets.size(), start(target_ids));
    }
    std::iota(start(target_positions), start(target_positions) + std::ssize(targets), 0);
    std::fill_n(start(target_segments), targets.size(), place.segment);
    std::ranges::copy(targets, start(labels));
  }
  return planes;
}

std::vector<int32_t> PackedRows::unpack(std::span<const int32_t> cells) const {
  std::vector<int32_t> values;
  for (size_t example = 0; example < places_.size(); ++example) {
    const Place& place = places_[example];
    const auto own = cells.subspan(place.row * shape_.length + place.target_column,
                                   sequence(examples_.targets, example).size());
    values.insert(values.end(), own.begin(), own.end());
  }
  return values;
}

int64_t row_length_for(Split& split, int64_t max_length) {
  constexpr int64_t lanes = 128;  // A TPU pads the last axis of an array to a multiple of this.
  const int64_t left_out = split.count_longer_than(max_length);
  int64_t length = lanes;
  while (split.count_longer_than(length) > left_out) length += lanes;
  return length;
}

RowShape choose_shape(Split& split, SharePlan& batches, int64_t length, int64_t micro_batches,
                      int64_t devices) {
  // About one later batch in this many needs more rows, and so takes one more micro-batch.
  constexpr int sampled_batches = 32;
  int64_t rows = 0;
  for (int index = 0; index < sampled_batches; ++index) {
    const auto examples = std::get<TextExamples>(split.read(batches.next().micro_batches.at(0)));
    rows = std::max(rows, PackedRows(examples, {1, length}).used_rows());
  }
  return {round_up(divide_up(rows, micro_batches), devices), length};
}

RowShape widen_to_fit(RowShape shape, const TextExamples& examples, int64_t devices) {
  int64_t longest = 0;
  for (size_t index = 0; index < examples.ids.size(); ++index) {
    const auto [inputs, targets] = lengths_of(examples, index);
    longest = std::max<int64_t>({longest, inputs, targets});
  }
  // A power of two keeps the shapes few, because each one is compiled.
  const auto factor =
      static_cast<int64_t>(std::bit_ceil<uint64_t>(divide_up(longest, shape.length)));
  return {round_up(divide_up(shape.rows, factor * factor), devices), shape.length * factor};
}

}  // namespace ringtrain
