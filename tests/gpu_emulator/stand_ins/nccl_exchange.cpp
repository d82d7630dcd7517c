// NCCL's sends and receives, in the two patterns that ringtrain has. In one group, a rank exchanges
// bytes with every rank once, or else it has at most one send and one receive.

#include <nccl.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>

#include "gpu_emulator/machine/memory.h"
#include "gpu_emulator/machine/streams.h"
#include "gpu_emulator/stand_ins/handles.h"
#include "gpu_emulator/stand_ins/link.h"

using namespace gpu_emulator;

namespace {

using Bytes = std::span<std::byte>;

// The first round posts every rank's sizes. Then, for each distance round the ring, as many rounds
// as the longest message at that distance has pieces.
struct Exchange {
  bool ready() const {
    if (link->aborted) return true;
    if (link->is_down() || link->finished != sequence) return false;
    return posted ? link->may_read() : link->may_post();
  }

  bool step() {
    if (link->aborted) return true;
    posted = !posted;
    if (posted) {
      post();
      return false;
    }
    longest.empty() ? read_sizes() : read_piece();
    link->finish_round();
    if (distance < link->ranks()) return false;
    ++link->finished;
    return true;
  }

  void post() {
    if (!longest.empty()) return link->post("ncclSend", piece_of(sends[ahead(distance)]));
    std::vector<size_t> sizes;
    sizes.reserve(sends.size());
    for (const auto& [peer, bytes] : sends) sizes.push_back(bytes.size());
    link->post("ncclGroupEnd", std::as_bytes(std::span(sizes)));
  }

  void read_sizes() {
    const int ranks = link->ranks();
    longest.resize(ranks);
    for (int from = 0; from < ranks; ++from) {
      const auto* sizes = reinterpret_cast<const size_t*>(link->piece_of(from));
      demand(sizes[link->rank()] == receives[from].size(), "rank ", from, " sends ",
             sizes[link->rank()], " bytes to rank ", link->rank(), ", which receives ",
             receives[from].size());
      for (int gap = 0; gap < ranks; ++gap)
        longest[gap] = std::max(longest[gap], sizes[(from + gap) % ranks]);
    }
  }

  void read_piece() {
    const int from = ahead(link->ranks() - distance);
    const Bytes piece = piece_of(receives[from]);
    std::copy_n(link->piece_of(from), piece.size(), piece.begin());
    done += Clique::piece_bytes;
    if (done < longest[distance]) return;
    done = 0;
    ++distance;
  }

  int ahead(int places) const { return (link->rank() + places) % link->ranks(); }
  Bytes piece_of(Bytes message) const {
    message = message.subspan(std::min(done, message.size()));
    return message.first(std::min(message.size(), Clique::piece_bytes));
  }

  std::shared_ptr<Link> link;
  cudaStream_t stream = nullptr;
  std::map<int, Bytes> sends;
  std::map<int, Bytes> receives;
  int64_t sequence = 0;
  std::vector<size_t> longest;  ///< By distance
  int distance = 0;
  size_t done = 0;
  bool posted = false;
};

// Only the ranks at the two ends take part in a message.
struct DirectMessages {
  struct Message {
    int peer = 0;
    Bytes bytes;
    size_t done = 0;

    explicit Message(const std::map<int, Bytes>& list) {
      if (!list.empty()) std::tie(peer, bytes) = *list.begin();
    }
    bool has_more() const { return done < bytes.size(); }
    Bytes next_piece() {
      const Bytes piece = bytes.subspan(done, std::min(bytes.size() - done, Clique::piece_bytes));
      done += piece.size();
      return piece;
    }
  };

  bool may_send() const { return send.has_more() && link->may_offer(); }
  bool may_receive() const { return receive.has_more() && link->has_offer(receive.peer); }
  bool is_complete() const { return !send.has_more() && !receive.has_more() && link->may_offer(); }
  bool ready() const { return link->aborted || may_send() || may_receive() || is_complete(); }

  bool step() {
    if (link->aborted) return true;
    if (may_send()) {
      const Bytes piece = send.next_piece();
      if (settings().nccl_sends_slowly) {
        std::this_thread::sleep_for(piece.size() * std::chrono::nanoseconds(500));
      }
      link->offer(send.peer, piece, send.bytes.size());
    }
    if (may_receive()) link->take_offer(receive.peer, receive.next_piece(), receive.bytes.size());
    return is_complete();
  }

  std::shared_ptr<Link> link;
  Message send;
  Message receive;
};

ncclResult_t launch(const std::shared_ptr<Link>& link, cudaStream_t stream, const auto& work) {
  checked(stream, "ncclGroupEnd").carries_collectives = true;
  return link->launch([stream, work] {
    stream->queue.push_back({.name = "ncclGroupEnd",
                             .ready = [work] { return work->ready(); },
                             .step = [work] { return work->step(); }});
  });
}

thread_local std::optional<Exchange> open_group;

ncclResult_t add(const char* name, std::map<int, Bytes> Exchange::* list, const void* buffer,
                 size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                 cudaStream_t stream) {
  const HostCall call;
  demand(open_group.has_value(), name, " outside a group would wait for ever in an all-to-all");
  demand(type == ncclUint8, name, " is emulated only for bytes");
  Exchange& group = *open_group;
  if (!group.link) group = {live(comm, name).link, stream};
  demand(group.link == live(comm, name).link && group.stream == stream,
         "one group has two communicators or streams");
  demand(peer >= 0 && peer < group.link->ranks(), name, " has no such peer");
  if (count > 0) check_range(Space::device, buffer, count, 1, name);
  const Bytes bytes(static_cast<std::byte*>(const_cast<void*>(buffer)), count);
  demand((group.*list).emplace(peer, bytes).second, name, " twice for one peer is not emulated");
  return ncclSuccess;
}

}  // namespace

ncclResult_t ncclGroupStart() {
  demand(!open_group, "nested groups are not emulated");
  open_group.emplace();
  return ncclSuccess;
}

ncclResult_t ncclSend(const void* sendbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return add("ncclSend", &Exchange::sends, sendbuff, count, datatype, peer, comm, stream);
}

ncclResult_t ncclRecv(void* recvbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return add("ncclRecv", &Exchange::receives, recvbuff, count, datatype, peer, comm, stream);
}

ncclResult_t ncclGroupEnd() {
  const HostCall call;
  demand(open_group.has_value(), "ncclGroupEnd has no group to end");
  const auto exchange = std::make_shared<Exchange>(*std::exchange(open_group, std::nullopt));
  if (!exchange->link) return ncclSuccess;  // Any collectives of the group are queued already.
  const auto ranks = static_cast<size_t>(exchange->link->ranks());
  if (exchange->sends.size() == ranks && exchange->receives.size() == ranks) {
    exchange->sequence = exchange->link->queued++;
    return launch(exchange->link, exchange->stream, exchange);
  }
  demand(exchange->sends.size() <= 1 && exchange->receives.size() <= 1,
         "a group with several peers, but not all, is not emulated");
  using Message = DirectMessages::Message;
  return launch(exchange->link, exchange->stream,
                std::make_shared<DirectMessages>(DirectMessages{
                    exchange->link, Message(exchange->sends), Message(exchange->receives)}));
}
