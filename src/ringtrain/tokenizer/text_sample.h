#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ringtrain/core/random.h"

namespace ringtrain {

/// A uniform sample of a corpus, of bounded size. The same lines give the same sample.
class TextSample {
 public:
  explicit TextSample(size_t max_bytes = 16 << 20) : max_bytes_(max_bytes) {}

  void add(std::string_view line);
  std::vector<std::string_view> sentences() const;

 private:
  struct Entry {
    uint32_t priority;
    std::string sentence;

    auto operator<=>(const Entry&) const = default;
  };

  void offer(std::string_view sentence);

  size_t max_bytes_;
  size_t bytes_ = 0;
  uint32_t threshold_ = UINT32_MAX;  ///< The lowest priority that has been evicted
  RandomStream random_{0};
  std::vector<Entry> heap_;
};

}  // namespace ringtrain
