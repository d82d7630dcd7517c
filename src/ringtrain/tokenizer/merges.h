#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

namespace ringtrain {

/// The merges of byte-pair encoding (BPE), in the order in which they were learned.
class Merges {
 public:
  static uint64_t key_of(int32_t left, int32_t right) {
    return uint64_t{static_cast<uint32_t>(left)} << 32 | static_cast<uint32_t>(right);
  }

  void add(int32_t left, int32_t right, int32_t merged) {
    merges_[key_of(left, right)] = {count_++, merged};
  }

  /// Joins the adjacent pair with the earliest merge, leftmost first, until no pair has one.
  void apply(std::vector<int32_t>& word) const;

 private:
  struct Merge {
    int32_t rank;
    int32_t token;
  };

  std::unordered_map<uint64_t, Merge> merges_;
  int32_t count_ = 0;
};

}  // namespace ringtrain
