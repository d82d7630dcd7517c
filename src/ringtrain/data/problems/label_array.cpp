#include "ringtrain/data/problems/label_array.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "ringtrain/core/error.h"
#include "ringtrain/data/dataset_format.h"

namespace ringtrain {
namespace {

using Row = std::span<const double>;

bool is_one_hot(Row row) {
  return std::ranges::count(row, 1) == 1 && std::ranges::count(row, 0) == std::ssize(row) - 1;
}

TargetKind kind_of(Row row) {
  if (row.size() == 1) {
    return row[0] == std::floor(row[0]) ? TargetKind::classes : TargetKind::regression;
  }
  if (is_one_hot(row)) return TargetKind::classes;
  const bool binary = std::ranges::all_of(row, [](double one) { return one == 0 || one == 1; });
  return binary ? TargetKind::multi_label : TargetKind::regression;
}

}  // namespace

LabelArray::LabelArray(InputArray array, const InputArray& images) : array_(std::move(array)) {
  const Shape& stored = array_.shape();
  const int64_t count = images.shape().rows();
  const auto long_axes =
      std::ranges::count_if(stored.sizes().subspan(1), [](int64_t size) { return size != 1; });
  const bool is_one_row = count > 1 && stored.rows() == 1 && stored.columns() == count;
  if ((stored.rows() != count && !is_one_row) || long_axes > 1 || stored.columns() == 0) {
    array_.reject(concat("it is ", stored, ", but ", images.describe(), " is ", images.shape(),
                         ". Give each image one label, or one row of targets, and put the count of "
                         "images on the first axis"));
  }
  if (stored.columns() > max_classes) {
    array_.reject(concat("its rows have more than ", grouped(max_classes),
                         " values. Save the labels as one column"));
  }
  shape_ = {count, is_one_row ? 1 : stored.columns()};
  if (!is_one_row) return;
  whole_row_.resize(count);
  array_.read(0, as_array(whole_row_).reshaped(stored));
}

LabelArray::Guess LabelArray::guess_kind() const {
  const int64_t columns = shape_.columns();
  const int64_t rows_per_read = std::max<int64_t>((1 << 20) / columns, 1);
  Guess guess{.reason =
                  describe() + (columns == 1 ? " has only whole numbers" : " has one-hot rows")};
  for (int64_t first = 0; first < shape_.rows(); first += rows_per_read) {
    const int64_t count = std::min(rows_per_read, shape_.rows() - first);
    const std::vector<double> values = read(first, count);
    for (int64_t row = 0; row < count; ++row) {
      const TargetKind kind = kind_of(Row(values).subspan(row * columns, columns));
      if (kind <= guess.kind) continue;
      const std::string place = concat("row ", first + row, " of ", describe());
      if (kind == TargetKind::regression) {
        return {kind, place + (columns == 1 ? " is not a whole number"
                                            : " has a value other than 0 and 1")};
      }
      guess = {kind, concat("every value is 0 or 1, and ", place, " is not one-hot")};
    }
  }
  return guess;
}

std::vector<int32_t> LabelArray::read_classes(int64_t first, int64_t count) const {
  const int64_t columns = shape_.columns();
  const std::vector<double> values = read(first, count);
  std::vector<int32_t> labels(count);
  for (int64_t row = 0; row < count; ++row) {
    const Row own = Row(values).subspan(row * columns, columns);
    if (columns > 1 && !is_one_hot(own)) {
      array_.reject(
          concat("row ", first + row,
                 " is not one-hot. Give each image one class, or use --target_kind=multi_label"));
    }
    const double label =
        columns == 1 ? own[0] : static_cast<double>(std::ranges::find(own, 1) - own.begin());
    if (label < 0 || label >= max_classes || label != std::floor(label)) {
      array_.reject(
          concat("label ", first + row, " is ", label,
                 ". Number the classes 0, 1, 2 and so on, or use --target_kind=regression"));
    }
    labels[row] = static_cast<int32_t>(label);
  }
  return labels;
}

std::vector<float> LabelArray::read_targets(TargetKind kind, int64_t first, int64_t count) const {
  const std::vector<double> values = read(first, count);
  for (int64_t at = 0; at < std::ssize(values); ++at) {
    const auto reject_row = [&](const char* cause) {
      array_.reject(concat("row ", first + at / shape_.columns(), " has ", values[at], cause));
    };
    if (kind == TargetKind::multi_label && (values[at] < 0 || values[at] > 1)) {
      reject_row(". Give multi-label targets from 0 to 1, or use --target_kind=regression");
    }
    if (std::abs(values[at]) > FLT_MAX) reject_row(", which overflows fp32. Scale the targets");
  }
  return {values.begin(), values.end()};
}

std::vector<double> LabelArray::read(int64_t first, int64_t count) const {
  std::vector<double> values(count * shape_.columns());
  if (whole_row_.empty()) {
    array_.read(first, as_array(values).reshaped(array_.shape().with_rows(count)));
  } else {
    std::copy_n(whole_row_.begin() + first, count, values.begin());
  }
  const auto bad = std::ranges::find_if(values, [](double one) { return !std::isfinite(one); });
  if (bad != values.end()) {
    array_.reject(concat("row ", first + (bad - values.begin()) / shape_.columns(), " has ", *bad,
                         ", which is not finite. Fix it or leave the image out"));
  }
  return values;
}

}  // namespace ringtrain
