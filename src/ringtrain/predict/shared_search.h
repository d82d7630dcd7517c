#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ringtrain/decode/search.h"
#include "ringtrain/predict/lines.h"

namespace ringtrain {

/// Divides requests among the ranks.
struct SharedSearch {
  using Format = std::function<std::string(const Request&, const std::vector<Hypothesis>&)>;

  /// Every rank passes the same requests, whose numbers lie from `first_number` on, and receives
  /// `count` lines. A line without a request is empty.
  Lines run(std::vector<Request> requests, int64_t first_number, size_t count,
            const Format& format) const;

  Replica& replica;
  TextFeatures features;
  SearchSettings settings;
  Communicator& communicator;
};

}  // namespace ringtrain
