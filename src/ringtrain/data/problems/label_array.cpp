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

LabelArray::LabelArray(const Hdf5File& file, std::string name)
    : file_(&file), name_(std::move(name)), shape_(file.describe_numbers(name_).shape) {}

LabelArray::Guess LabelArray::guess_kind() const {
  const int64_t columns = shape_.columns();
  const int64_t rows_per_read = std::max<int64_t>((1 << 20) / columns, 1);
  Guess guess{.reason = name_ + (columns == 1 ? " has only whole numbers" : " has one-hot rows")};
  for (int64_t first = 0; first < shape_.rows(); first += rows_per_read) {
    const int64_t count = std::min(rows_per_read, shape_.rows() - first);
    const std::vector<double> values = read(first, count);
    for (int64_t row = 0; row < count; ++row) {
      const TargetKind kind = kind_of(Row(values).subspan(row * columns, columns));
      if (kind <= guess.kind) continue;
      const std::string place = concat("row ", first + row, " of ", name_);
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
      reject(
          concat("row ", first + row,
                 " is not one-hot. Give each image one class, or use --target_kind=multi_label"));
    }
    const double label =
        columns == 1 ? own[0] : static_cast<double>(std::ranges::find(own, 1) - own.begin());
    if (label < 0 || label >= max_classes || label != std::floor(label)) {
      reject(concat("label ", first + row, " is ", label,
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
      reject(concat("row ", first + at / shape_.columns(), " has ", values[at], cause));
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
  file_->read_converted(name_, first, as_array(values).reshaped(shape_.with_rows(count)));
  const auto bad = std::ranges::find_if(values, [](double one) { return !std::isfinite(one); });
  if (bad != values.end()) {
    reject(concat("row ", first + (bad - values.begin()) / shape_.columns(), " has ", *bad,
                  ", which is not finite. Fix it or leave the image out"));
  }
  return values;
}

void LabelArray::reject(const std::string& cause) const {
  refuse("cannot use ", name_, " in ", file_->path().string(), ": ", cause, '.');
}

}  // namespace ringtrain
