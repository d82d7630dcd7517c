#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

namespace ringtrain {

/// A rank's compute threads, which a collective borrows for its passes over shared memory. One core
/// alone gets only a small part of a node's memory bandwidth.
struct HostThreads {
  int count = 1;
  /// Calls work(0) to work(shares - 1) at the same time, and waits for them.
  std::function<void(int shares, const std::function<void(int share)>& work)> run;

  /// Calls visit(offset, bytes) on each thread's share of a range of bytes.
  template <class Visit>
  void divide(int64_t offset, int64_t bytes, const Visit& visit) const {
    constexpr int64_t page = 4096;
    constexpr int64_t min_share = 8 * page;
    const auto shares = static_cast<int>(std::min<int64_t>(count, bytes / min_share));
    if (shares <= 1) return visit(offset, bytes);
    const auto start_of = [&](int share) {
      return share == shares ? bytes : bytes / page * share / shares * page;
    };
    const auto work = [&](int share) {
      visit(offset + start_of(share), start_of(share + 1) - start_of(share));
    };
    run(shares, std::cref(work));
  }
};

}  // namespace ringtrain
