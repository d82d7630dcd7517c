#include "ringtrain/health/link_faults.h"

#include <ranges>

#include "ringtrain/core/random.h"

namespace ringtrain {
namespace {

std::vector<double> speeds_in(const std::vector<LinkTiming>& links, Aspect aspect) {
  std::vector<double> speeds;
  for (const LinkTiming& link : links) {
    speeds.insert(speeds.end(), {link.speed(aspect), link.reversed().speed(aspect)});
  }
  return speeds;
}

// A link with little bandwidth also delays small messages. And where one direction is much slower
// than the other, the other one suffers only because its acknowledgements are late.
void drop_side_effects(std::map<Aspect, Shortfall>& slow) {
  if (slow.size() > 1) slow.erase(Aspect::latency);
  if (slow.size() < 2) return;
  const double skew = slow[Aspect::sending].ratio() / slow[Aspect::receiving].ratio();
  if (skew > 4) slow.erase(Aspect::sending);
  if (skew < 0.25) slow.erase(Aspect::receiving);
}

bool take_if_free(const std::vector<int>& ranks, std::set<int>& taken) {
  if (std::ranges::any_of(ranks, [&](int rank) { return taken.contains(rank); })) return false;
  taken.insert(ranks.begin(), ranks.end());
  return true;
}

}  // namespace

LinkFault LinkFault::reversed() const {
  LinkFault other{scope, {ranks[1], ranks[0]}, {}};
  for (const auto& [aspect, shortfall] : slow) {
    const Aspect opposite = aspect == Aspect::sending ? Aspect::receiving : Aspect::sending;
    other.slow[aspect == Aspect::latency ? aspect : opposite] = shortfall;
  }
  return other;
}

std::map<Aspect, Shortfall> LinkExaminer::Case::confirmed() const {
  std::map<Aspect, Shortfall> slow;
  for (const auto& [aspect, retest] : retests) {
    if (retest.is_confirmed()) slow[aspect] = retest.shortfall();
  }
  drop_side_effects(slow);
  return slow;
}

bool LinkExaminer::Case::is_open() const {
  return std::ranges::any_of(retests, [](const auto& entry) { return entry.second.is_open(); });
}

LinkExaminer::LinkExaminer(std::vector<LinkTiming> sweep, LinkProbe probe, double limit)
    : sweep_(std::move(sweep)), probe_(std::move(probe)), limit_(limit) {
  for (const LinkTiming& link : sweep_) {
    links_of_[link.ranks.first].push_back(link);
    links_of_[link.ranks.second].push_back(link.reversed());
  }
  // Not the median, because two sick nodes among four slow five of the six links.
  for (const Aspect aspect : aspects) typical_[aspect] = quantile(speeds_in(sweep_, aspect), 0.9);
}

// Healthy latencies differ by a factor of two or three, with the number of switches on the way.
double LinkExaminer::limit(Aspect aspect) const {
  return aspect == Aspect::latency ? std::min(limit_, 0.25) : limit_;
}

void LinkExaminer::open_case(std::vector<Case>& cases, std::vector<int> ranks,
                             const std::vector<LinkTiming>& links) const {
  Case opened{.ranks = std::move(ranks)};
  for (const Aspect aspect : aspects) {
    const auto slow =
        std::ranges::count_if(links, [&](const LinkTiming& link) { return is_slow(link, aspect); });
    if (2 * slow <= std::ssize(links)) continue;
    opened.retests.emplace(aspect, Retest(typical_.at(aspect), limit(aspect)));
  }
  if (!opened.retests.empty()) cases.push_back(std::move(opened));
}

const LinkTiming& LinkExaminer::fastest_link() const {
  return *std::ranges::max_element(sweep_, {}, &LinkTiming::slower_direction);
}

std::vector<LinkFault> LinkExaminer::find_slow_ranks() {
  std::vector<Case> cases;
  const RankPair fastest = fastest_link().ranks;
  for (const auto& [rank, links] : links_of_) {
    // One link cannot tell which of its ends is at fault.
    if (links.size() < 2) continue;
    open_case(cases, {rank}, links);
  }
  // If most ranks look slow, some must still serve as the partners and the controls.
  if (cases.size() + 2 > links_of_.size()) {
    std::erase_if(cases, [&](const Case& one) {
      return one.ranks[0] == fastest.first || one.ranks[0] == fastest.second;
    });
  }
  for (const Case& one : cases) distrusted_.insert(one.ranks[0]);
  return retest(std::move(cases));
}

std::vector<LinkFault> LinkExaminer::find_slow_pairs() {
  std::vector<Case> cases;
  for (const LinkTiming& link : sweep_) {
    const auto [first, second] = link.ranks;
    if (distrusted_.contains(first) || distrusted_.contains(second)) continue;
    open_case(cases, {first, second}, {link});
  }
  return retest(std::move(cases));
}

/// Disjoint links that were fast in the sweep, and different ones in each call.
PairRound LinkExaminer::next_controls() {
  PairRound controls;
  std::set<int> taken = distrusted_;
  const auto is_free = [&](const LinkTiming& link) {
    return !taken.contains(link.ranks.first) && !taken.contains(link.ranks.second);
  };
  const size_t width = retest_width(links_of_.size());
  for (size_t seen = 0; seen < sweep_.size() && controls.size() < width; ++seen) {
    const LinkTiming& link = sweep_[next_control_++ % sweep_.size()];
    const auto is_slow_in = [&](Aspect aspect) { return is_slow(link, aspect); };
    if (!is_free(link) || std::ranges::any_of(aspects, is_slow_in)) continue;
    taken.insert({link.ranks.first, link.ranks.second});
    controls.push_back(link.ranks);
  }
  if (!controls.empty()) return controls;
  auto free = sweep_ | std::views::filter(is_free);
  if (!free.empty()) return {std::ranges::max(free, {}, &LinkTiming::slower_direction).ranks};
  std::vector<int> trusted;
  for (const auto& [rank, links] : links_of_) {
    if (!distrusted_.contains(rank)) trusted.push_back(rank);
  }
  return {{trusted.at(0), trusted.at(1)}};
}

/// Takes up to `width` cases out of `waiting`. Measures them in one round, and then as many
/// controls.
void LinkExaminer::retest_some(std::vector<Case*>& waiting, size_t width) {
  PairRound controls = next_controls();

  PairRound round;
  std::vector<Case*> chosen;
  std::set<int> busy;
  for (Case* one : waiting) {
    if (round.size() == std::min(width, controls.size())) break;
    if (!take_if_free(one->ranks, busy)) continue;
    // A rank's partners change, so that one bad pair cannot confirm it.
    const auto [first, second] = controls[round.size()];
    const bool is_fresher = one->partners.count(second) < one->partners.count(first);
    const int partner = *one->partners.insert(is_fresher ? second : first);
    round.push_back({one->ranks[0], one->ranks.size() == 2 ? one->ranks[1] : partner});
    chosen.push_back(one);
  }
  std::erase_if(waiting, [&](Case* one) { return std::ranges::count(chosen, one) > 0; });

  const std::vector<LinkTiming> timings = probe_(round);
  for (size_t at = 0; at < chosen.size(); ++at) {
    for (auto& [aspect, retest] : chosen[at]->retests) retest.add(timings[at].speed(aspect));
  }
  if (std::ranges::any_of(chosen, &Case::is_open)) {
    controls.resize(round.size());
    add_controls(chosen, probe_(controls));
  }
  // A rank that is cleared can serve the others as a partner, which widens the next rounds.
  for (const Case* one : chosen) {
    if (!one->is_open() && one->confirmed().empty()) distrusted_.erase(one->ranks[0]);
  }
}

void LinkExaminer::add_controls(const std::vector<Case*>& cases,
                                const std::vector<LinkTiming>& healthy) {
  for (Case* one : cases) {
    for (auto& [aspect, retest] : one->retests) {
      retest.add_control(quantile(speeds_in(healthy, aspect), 0.5));
    }
  }
}

// Nodes behind an oversubscribed uplink look slow together, and would again if they were retested
// together. So a round takes only a random quarter of the cases that it could hold.
std::vector<LinkFault> LinkExaminer::retest(std::vector<Case> cases) {
  for (uint64_t pass = 0; std::ranges::any_of(cases, &Case::is_open); ++pass) {
    std::vector<Case*> waiting;
    for (Case& one : cases) {
      if (one.is_open()) waiting.push_back(&one);
    }
    shuffle(waiting, RandomStream(pass));
    std::set<int> taken;
    size_t disjoint = 0;
    for (const Case* one : waiting) disjoint += take_if_free(one->ranks, taken) ? 1 : 0;
    const size_t width = (disjoint + 3) / 4;
    while (!waiting.empty()) retest_some(waiting, width);
  }
  std::vector<LinkFault> faults;
  for (const Case& one : cases) {
    const auto scope = one.ranks.size() == 1 ? LinkFault::Scope::rank : LinkFault::Scope::pair;
    if (auto slow = one.confirmed(); !slow.empty()) {
      faults.push_back({scope, one.ranks, std::move(slow)});
    }
  }
  return faults;
}

}  // namespace ringtrain
