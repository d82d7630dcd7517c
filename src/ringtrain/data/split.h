#pragma once

#include <span>

#include "ringtrain/nn/examples.h"

namespace ringtrain {

/// An example's length in tokens. An image counts as no inputs and one target.
struct ExampleSize {
  int32_t inputs = 0;
  int32_t targets = 1;
  int32_t unscored = 0;  ///< How many of the targets the loss leaves out, as it does a prompt

  /// Whether a side is longer than `max_length`, of which zero means no limit.
  bool exceeds(int64_t max_length) const {
    return max_length > 0 && (inputs > max_length || targets > max_length);
  }

  /// Keeps the released `auto& [inputs, targets] = size` valid.
  template <size_t index, class Size>
    requires std::is_same_v<std::remove_cvref_t<Size>, ExampleSize>
  friend auto&& get(Size&& size) {
    return index == 0 ? std::forward<Size>(size).inputs : std::forward<Size>(size).targets;
  }
};

/// A batch plan draws on this many blocks at a time, and a split keeps as many in memory. Changing
/// it changes the order of examples, also for runs that resume.
constexpr int64_t window_blocks = 256;

/// The training or the dev examples of a data set, read on demand. One thread at a time uses it,
/// which need not be the thread that made it.
class Split {
 public:
  virtual ~Split() = default;

  virtual int64_t size() const = 0;
  /// Of the examples first .. first + count.
  virtual std::vector<ExampleSize> sizes(int64_t first, int64_t count) = 0;
  /// In the order of `ids`, which may be empty.
  virtual Examples read(std::span<const int64_t> ids) = 0;

  /// How many neighbouring examples are stored, and so best read, together.
  virtual int64_t block_size() const { return 1024; }
  /// How many examples PlanSettings::max_length leaves out. A stored split knows without a scan.
  virtual int64_t count_longer_than(int64_t max_length);
  /// How many stored conversations are not among the examples, because they exceed a window.
  virtual int64_t left_out() const { return 0; }
  /// A hint that reads will alternate among this many blocks, for a split that caches them.
  virtual void reserve_blocks(int64_t /*count*/) {}
};

}  // namespace ringtrain

template <>
struct std::tuple_size<ringtrain::ExampleSize> : std::integral_constant<size_t, 2> {};
template <size_t index>
struct std::tuple_element<index, ringtrain::ExampleSize> : std::type_identity<int32_t> {};
