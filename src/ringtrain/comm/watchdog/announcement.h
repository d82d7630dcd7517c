#pragma once

#include <algorithm>
#include <bit>

#include "ringtrain/comm/transport/transport.h"

namespace ringtrain {

/// A control message to every other rank, sent in rounds that each reach twice as many ranks.
///
/// Many ranks may have the same thing to say at the same time, and a rank falls silent when it
/// hears a lower one. Each begins with the ranks just above it, so most are silenced after a round
/// or two. If they sent to all ranks at once, the job would carry n^2 messages.
class Announcement {
 public:
  Announcement(Transport& transport, ControlMessage::Kind kind)
      : transport_(transport), kind_(kind) {}

  int rounds() const { return std::bit_width(static_cast<unsigned>(ranks() - 1)); }
  bool done() const { return distance_ >= ranks(); }

  void send_round() {
    for (const int end = std::min(2 * distance_, ranks()); distance_ < end; ++distance_) {
      transport_.send_control({(transport_.placement().rank + distance_) % ranks(), kind_});
    }
  }

 private:
  int ranks() const { return transport_.placement().size(); }

  Transport& transport_;
  ControlMessage::Kind kind_;
  int distance_ = 1;  ///< To the next rank that gets the message
};

}  // namespace ringtrain
