#pragma once

#include <array>
#include <cstdint>
#include <functional>

#include "ringtrain/health/pairing.h"

namespace ringtrain {

/// What can be slow about a link, as its first rank sees it.
enum class Aspect : uint8_t { sending, receiving, latency };
inline constexpr std::array aspects{Aspect::sending, Aspect::receiving, Aspect::latency};

struct LinkTiming {
  RankPair ranks;
  double sending = 0;    ///< Bytes per second from the first rank to the second
  double receiving = 0;  ///< The same in the other direction
  double latency = 0;    ///< Half a round trip, in seconds

  /// More is better in every aspect.
  double speed(Aspect aspect) const {
    if (aspect == Aspect::latency) return 1 / latency;
    return aspect == Aspect::sending ? sending : receiving;
  }
  double slower_direction() const { return std::min(sending, receiving); }
  LinkTiming reversed() const { return {{ranks.second, ranks.first}, receiving, sending, latency}; }
};

/// Measures the pairs of a round at the same time. Every rank of the job calls it with the same
/// round, and gets the same timings, in the order of the pairs.
using LinkProbe = std::function<std::vector<LinkTiming>(const PairRound&)>;

}  // namespace ringtrain
