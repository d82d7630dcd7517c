#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ringtrain/data/split.h"

namespace ringtrain {

inline ExampleSize image_size(int64_t /*id*/) { return {}; }
inline ExampleSize window_size(int64_t /*id*/) { return {.targets = 16}; }
inline ExampleSize pair_size(int64_t id) {
  return {static_cast<int32_t>(1 + id * 7 % 29), static_cast<int32_t>(1 + id * 11 % 31)};
}
inline ExampleSize conversation_size(int64_t id) {
  const auto targets = static_cast<int32_t>(2 + id * 11 % 31);
  return {.targets = targets, .unscored = targets / 2};
}

/// Computes its sizes from the ids, and gives examples that have only ids.
class FormulaSplit : public Split {
 public:
  using Formula = ExampleSize (*)(int64_t id);

  FormulaSplit(int64_t size, Formula formula, int64_t block_size = 3)
      : size_(size), formula_(formula), block_size_(block_size) {}

  int64_t size() const override { return size_; }
  int64_t block_size() const override { return block_size_; }
  std::vector<ExampleSize> sizes(int64_t first, int64_t count) override {
    sizes_read += count;
    std::vector<ExampleSize> sizes;
    for (int64_t id = first; id < first + count; ++id) sizes.push_back(formula_(id));
    return sizes;
  }
  Examples read(std::span<const int64_t> ids) override {
    return TextExamples{.ids = {ids.begin(), ids.end()}};
  }

  int64_t sizes_read = 0;

 private:
  int64_t size_;
  Formula formula_;
  int64_t block_size_;
};

}  // namespace ringtrain
