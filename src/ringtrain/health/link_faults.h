#pragma once

#include <map>
#include <set>

#include "ringtrain/health/link_timing.h"
#include "ringtrain/health/retest.h"

namespace ringtrain {

struct LinkFault {
  enum class Scope : uint8_t {
    rank,   ///< It is slow with every partner.
    pair,   ///< The two are slow only with each other.
    group,  ///< They have one cause, such as a switch.
  };

  Scope scope = Scope::rank;
  std::vector<int> ranks;
  /// In the speeds of LinkTiming, as the first rank sees them.
  std::map<Aspect, Shortfall> slow;

  /// A pair as its second rank sees it.
  LinkFault reversed() const;
};

/// Finds the faults among links that should all be equally fast.
class LinkExaminer {
 public:
  /// `sweep` has one timing for each link, and must not be empty. A bandwidth is slow if it is
  /// below `limit` times the healthy one.
  LinkExaminer(std::vector<LinkTiming> sweep, LinkProbe probe, double limit);

  /// The ranks that are slow with any partner. Call this first.
  std::vector<LinkFault> find_slow_ranks();
  /// The slow links that those ranks do not explain.
  std::vector<LinkFault> find_slow_pairs();

  bool is_slow(const LinkTiming& link, Aspect aspect) const {
    return link.speed(aspect) < limit(aspect) * typical_.at(aspect);
  }

 private:
  /// A rank or a pair that looked slow, with a retest for each aspect in which it did.
  struct Case {
    std::vector<int> ranks;
    std::map<Aspect, Retest> retests;
    std::multiset<int> partners;  ///< Of a rank, in its retests so far

    bool is_open() const;
    std::map<Aspect, Shortfall> confirmed() const;
  };

  double limit(Aspect aspect) const;
  void open_case(std::vector<Case>& cases, std::vector<int> ranks,
                 const std::vector<LinkTiming>& links) const;
  const LinkTiming& fastest_link() const;
  PairRound next_controls();
  void retest_some(std::vector<Case*>& waiting, size_t width);
  static void add_controls(const std::vector<Case*>& cases, const std::vector<LinkTiming>& healthy);
  std::vector<LinkFault> retest(std::vector<Case> cases);

  std::vector<LinkTiming> sweep_;
  LinkProbe probe_;
  double limit_;
  std::map<int, std::vector<LinkTiming>> links_of_;  ///< Each as that rank sees it
  std::map<Aspect, double> typical_;
  std::set<int> distrusted_;
  size_t next_control_ = 0;
};

}  // namespace ringtrain
