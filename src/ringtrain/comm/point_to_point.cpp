#include "ringtrain/comm/point_to_point.h"

#include <algorithm>

#include "ringtrain/comm/algorithms/schedule.h"

namespace ringtrain {

PointToPoint::PointToPoint(Transport& transport, Direction direction, const Tensor& values,
                           int peer, int tag)
    : transport_(transport),
      direction_(direction),
      route_{.peer = peer, .kind = Route::Kind::point_to_point, .tag = tag},
      left_(static_cast<std::byte*>(values.raw()), values.bytes()) {}

bool PointToPoint::advance() {
  bool moved = false;
  for (; !left_.empty() && std::ssize(in_flight_) < max_segments_in_flight; moved = true) {
    const auto segment = left_.first(std::min<size_t>(left_.size(), segment_bytes));
    in_flight_.push_back(direction_ == Direction::send ? transport_.send(route_, segment)
                                                       : transport_.receive(route_, segment));
    left_ = left_.subspan(segment.size());
  }
  for (; !in_flight_.empty() && transport_.test(in_flight_.front()); moved = true) {
    in_flight_.pop_front();
  }
  return moved;
}

}  // namespace ringtrain
