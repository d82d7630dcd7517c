#include "ringtrain/comm/async/messages.h"

#include <algorithm>

#include "ringtrain/comm/async/host_calls.h"

namespace ringtrain {
namespace {

constexpr int data_tag_count = Route::tag_count - first_data_tag;

Tensor bytes_of(const auto& value) { return Tensor::borrow(&value, DType::uint8, {sizeof value}); }

}  // namespace

Messages::~Messages() {
  // MPI may still write the header of a message that the program never waited for.
  for (Task& task : tasks_) task.leak();
}

void Messages::add(const SharedRequest& request) {
  if (request->call.kind == Call::Kind::send) return tasks_.push_back(send(request));
  unmatched_.push_back(request);
  match();
  if (!std::exchange(listening_, true)) tasks_.push_back(listen());
}

void Messages::advance() {
  for (auto task = tasks_.begin(); task != tasks_.end();) {
    task = task->advance() ? tasks_.erase(task) : std::next(task);
  }
}

Task Messages::send(SharedRequest request) {
  const Call& call = request->call;
  const auto data_tag = static_cast<int>(first_data_tag + sent_[call.peer]++ % data_tag_count);
  const Header header{.sender = communicator_.rank(),
                      .tag = call.tag,
                      .data_tag = data_tag,
                      .elements = call.output.elements(),
                      .dtype = static_cast<int64_t>(call.output.dtype()),
                      .on_gpu = call.on_gpu() ? 1 : 0};
  constexpr auto direction = PointToPoint::Direction::send;
  co_await transfer(communicator_, direction, bytes_of(header), call.peer, header_tag);
  if (!call.on_gpu()) co_await move_data(direction, call.output, call.peer, data_tag);
  request->host_done = true;
}

Task Messages::receive(SharedRequest request, Header header) {
  request->result = static_cast<int>(header.sender);
  if (!request->call.on_gpu()) {
    co_await move_data(PointToPoint::Direction::receive, request->call.output, request->result,
                       static_cast<int>(header.data_tag));
  }
  request->host_done = true;
}

Task Messages::move_data(PointToPoint::Direction direction, Tensor values, int peer, int data_tag) {
  const auto route = std::make_tuple(direction, peer, data_tag);
  const auto has_taken_route = [&] { return busy_routes_.insert(route).second; };
  co_await has_taken_route;
  co_await transfer(communicator_, direction, values, peer, data_tag);
  busy_routes_.erase(route);
}

Task Messages::listen() {
  while (!unmatched_.empty()) {
    Header header{};
    co_await transfer(communicator_, PointToPoint::Direction::receive, bytes_of(header),
                      Route::any_peer, header_tag);
    const auto shares_route = [&](const Header& earlier) {
      return earlier.sender == header.sender && earlier.data_tag == header.data_tag;
    };
    require(std::ranges::none_of(unexpected_, shares_route), "a message from rank ", header.sender,
            " has been overtaken by ", grouped(data_tag_count),
            " later ones, which is the limit. Receive it earlier.");
    unexpected_.push_back(header);
    match();
  }
  listening_ = false;
}

void Messages::match() {
  for (auto request = unmatched_.begin(); request != unmatched_.end() && !unexpected_.empty();) {
    const Call& call = (*request)->call;
    // NCCL has no tags, so the first message on a GPU is the one that it delivers.
    const auto header = std::ranges::find_if(unexpected_, [&](const Header& sent) {
      return (call.peer == sent.sender || call.peer == Route::any_peer) &&
             (call.tag == sent.tag || (call.on_gpu() && sent.on_gpu != 0));
    });
    if (header == unexpected_.end()) {
      ++request;
      continue;
    }
    check(call, *header);
    tasks_.push_back(receive(*request, *header));
    unexpected_.erase(header);
    request = unmatched_.erase(request);
  }
}

void Messages::check(const Call& call, const Header& header) const {
  const auto describe = [](int64_t elements, DType dtype, bool on_gpu, int64_t tag) {
    return concat(counted(elements, concat(name_of(dtype), " value")), on_gpu ? " on a GPU" : "",
                  " with tag ", tag);
  };
  const std::string sent =
      describe(header.elements, static_cast<DType>(header.dtype), header.on_gpu != 0, header.tag);
  const std::string expected =
      describe(call.output.elements(), call.output.dtype(), call.on_gpu(), call.tag);
  if (sent == expected) return;
  const Placement& placement = communicator_.transport().placement();
  fail("the ranks disagree about ", call.name, ".\n",
       placement.describe(static_cast<int>(header.sender)), " sends ", sent, ".\n",
       placement.describe(placement.rank), " expects ", expected, '.');
}

}  // namespace ringtrain
