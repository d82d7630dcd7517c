#pragma once

#include <deque>
#include <list>
#include <map>
#include <set>

#include "ringtrain/comm/async/call.h"
#include "ringtrain/comm/async/task.h"
#include "ringtrain/comm/communicator.h"
#include "ringtrain/comm/point_to_point.h"

namespace ringtrain {

/// Sends and receives between two ranks, matched by sender and tag, and otherwise in order.
///
/// A header goes ahead of each message. It lets the receiver refuse another size or type, and find
/// the sender of a message that it accepts from any rank. For GPU arrays only the header is sent.
class Messages {
 public:
  explicit Messages(Communicator& communicator) : communicator_(communicator) {}
  Messages(const Messages&) = delete;
  Messages& operator=(const Messages&) = delete;
  ~Messages();

  void add(const SharedRequest& request);
  void advance();

 private:
  struct Header {
    int64_t sender;
    int64_t tag;
    int64_t data_tag;  ///< The tag of the route that the values take
    int64_t elements;
    int64_t dtype;
    int64_t on_gpu;
  };

  Task send(SharedRequest request);
  Task receive(SharedRequest request, Header header);
  /// Tags are reused, so this first waits for an earlier message on the same route.
  Task move_data(PointToPoint::Direction direction, Tensor values, int peer, int data_tag);
  /// Receives headers for as long as a receive has none.
  Task listen();
  void match();
  void check(const Call& call, const Header& header) const;

  Communicator& communicator_;
  std::list<Task> tasks_;
  std::list<SharedRequest> unmatched_;
  std::deque<Header> unexpected_;
  std::map<int, int64_t> sent_;  ///< The number of messages, by receiver
  std::set<std::tuple<PointToPoint::Direction, int, int>> busy_routes_;
  bool listening_ = false;
};

}  // namespace ringtrain
