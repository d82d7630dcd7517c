// Adasum, from Maleki and others, "Scaling Distributed Training with Adaptive Summation" (2021).
//
// The adaptive sum of two vectors adds them if they are orthogonal, and averages them if they are
// parallel:
//
//   Adasum(a, b) = (1 - a.b / (2 |a|^2)) a + (1 - a.b / (2 |b|^2)) b
//
// More ranks are combined in pairs, then in pairs of pairs, and so on up a tree. A rank without a
// partner moves up unchanged. The root then broadcasts the result, so all ranks get the same bits.

#include "ringtrain/comm/async/adasum.h"

#include <algorithm>
#include <map>

#include "ringtrain/comm/algorithms/element_types.h"
#include "ringtrain/comm/algorithms/sum.h"
#include "ringtrain/comm/async/host_calls.h"
#include "ringtrain/comm/host_memory.h"

namespace ringtrain {
namespace {

using Combine = void (*)(const Tensor& own, const Tensor& other);

void add(const Tensor& own, const Tensor& other) {
  add_to({static_cast<std::byte*>(own.raw()), own.bytes()},
         static_cast<const std::byte*>(other.raw()), own.dtype());
}

void add_adaptively(const Tensor& own, const Tensor& other) {
  with_types(own.dtype(), [&]<class Element, class Number>(Element, Number) {
    auto* a = static_cast<Element*>(own.raw());
    const auto* b = static_cast<const Element*>(other.raw());
    const auto wide = [](Element value) { return static_cast<double>(static_cast<Number>(value)); };
    const int64_t count = own.elements();
    double ab = 0;
    double aa = 0;
    double bb = 0;
    for (int64_t at = 0; at < count; ++at) {
      ab += wide(a[at]) * wide(b[at]);
      aa += wide(a[at]) * wide(a[at]);
      bb += wide(b[at]) * wide(b[at]);
    }
    const double scale_a = aa > 0 ? 1 - ab / (2 * aa) : 1;
    const double scale_b = bb > 0 ? 1 - ab / (2 * bb) : 1;
    for (int64_t at = 0; at < count; ++at) {
      a[at] =
          static_cast<Element>(static_cast<Number>(scale_a * wide(a[at]) + scale_b * wide(b[at])));
    }
  });
}

/// Leaves the result on the first of `ranks`. Other ranks than these do nothing.
Task reduce_up_tree(Communicator& communicator, const Tensor& values, const std::vector<int>& ranks,
                    Combine combine) {
  using enum PointToPoint::Direction;
  const size_t place = std::ranges::find(ranks, communicator.rank()) - ranks.begin();
  if (place == ranks.size()) co_return;
  for (size_t distance = 1; distance < ranks.size(); distance *= 2) {
    if ((place & distance) != 0) {
      co_await transfer(communicator, send, values, ranks[place - distance], adasum_tag);
      break;
    }
    if (place + distance >= ranks.size()) continue;
    const Tensor other = allocate_on_host(values.dtype(), values.elements());
    co_await transfer(communicator, receive, other, ranks[place + distance], adasum_tag);
    combine(values, other);
  }
}

}  // namespace

Task adasum(Communicator& communicator, const Call& call) {
  // Each part is averaged first. Usually every rank is a part of its own.
  const std::vector<int>& nodes = communicator.transport().placement().nodes;
  const auto part_of = [&](int rank) {
    return call.reduction == Reduction::average ? nodes[rank] : rank;
  };
  std::map<int, std::vector<int>> parts;
  std::vector<int> leaders;
  for (int rank = 0; rank < communicator.size(); ++rank) {
    std::vector<int>& part = parts[part_of(rank)];
    if (part.empty()) leaders.push_back(rank);
    part.push_back(rank);
  }
  const std::vector<int>& own_part = parts[part_of(communicator.rank())];
  co_await reduce_up_tree(communicator, call.output, own_part, add);
  if (own_part.size() > 1) divide(call.output, static_cast<int>(own_part.size()));
  co_await reduce_up_tree(communicator, call.output, leaders, add_adaptively);
  co_await finished(communicator, communicator.start_broadcast(call.output, 0, call.name));
}

}  // namespace ringtrain
