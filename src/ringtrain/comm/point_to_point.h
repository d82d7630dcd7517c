#pragma once

#include <deque>

#include "ringtrain/comm/transport/transport.h"

namespace ringtrain {

/// A send or a receive between two ranks, outside the queue of collectives. It moves its data in
/// the same segments as a collective does, and never blocks.
class PointToPoint {
 public:
  enum class Direction : uint8_t { send, receive };

  /// Nothing moves if `values` is absent.
  PointToPoint(Transport& transport, Direction direction, const Tensor& values, int peer,
               int tag = 0);

  /// Returns whether it made progress.
  bool advance();
  bool done() const { return left_.empty() && in_flight_.empty(); }

 private:
  Transport& transport_;
  Direction direction_;
  Route route_;
  std::span<std::byte> left_;
  std::deque<Transport::Request> in_flight_;
};

}  // namespace ringtrain
