#include "ringtrain/comm/transport/thread_transport.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "ringtrain/comm/transport/transport.h"
#include "ringtrain/core/environment.h"
#include "ringtrain/core/integers.h"
#include "ringtrain/core/log.h"

namespace ringtrain {
namespace {

/// Identifies a message by its route, as the receiver sees it, and its number on that route.
using Address = std::pair<Route, int64_t>;

struct Inbox {
  std::mutex mutex;
  /// Messages are copied, so that a rank that fails leaves no pointer to its memory behind.
  std::map<Address, std::vector<std::byte>> messages;
  std::deque<ControlMessage> control_messages;
};

class Abandoned : public std::exception {
 public:
  const char* what() const noexcept override { return "another rank has failed"; }
};

/// What the threads of a job share.
class ThreadJob {
 public:
  explicit ThreadJob(const SimulatedCluster& cluster)
      : cluster_(cluster), inboxes_(cluster.nodes.size()) {}

  Placement placement_of(int rank) const {
    const std::vector<int>& nodes = cluster_.nodes;
    const auto neighbours_among = [&](size_t ranks) {
      return static_cast<int>(std::ranges::count(std::span(nodes).first(ranks), nodes[rank]));
    };
    std::vector<std::string> hosts(nodes.size(), host_name());
    if (!cluster_.hosts.empty()) {
      std::ranges::transform(nodes, hosts.begin(), [&](int node) { return cluster_.hosts[node]; });
    }
    return {rank, neighbours_among(rank), neighbours_among(nodes.size()), hosts, nodes};
  }

  void count_message(int sender, size_t bytes) const {
    if (cluster_.traffic.empty()) return;
    ++cluster_.traffic[sender].messages;
    cluster_.traffic[sender].bytes += static_cast<int64_t>(bytes);
  }

  Inbox& inbox(int rank) { return inboxes_[rank]; }

  /// The first rank of a node that asks for the buffer with this number allocates it.
  Transport::Shared share(int node, int number, size_t bytes) {
    if (bytes > cluster_.max_shared_bytes)
      return {.obstacle = "the simulated nodes have too little shared memory"};
    const std::scoped_lock lock(sharing_);
    std::vector<Page>& pages = shared_[{node, number}];
    pages.resize(divide_up(static_cast<int64_t>(bytes), sizeof(Page)));
    return {pages.front().bytes.data()};
  }

  void record_failure(const std::exception_ptr& error) {
    if (!failed_.exchange(true)) first_error_ = error;
  }
  void throw_if_failed() const {
    if (failed_) throw Abandoned();
  }
  /// Call this only after the threads have ended.
  void rethrow_failure() const {
    if (first_error_) std::rethrow_exception(first_error_);
  }

 private:
  struct alignas(Transport::page_bytes) Page {
    std::array<std::byte, Transport::page_bytes> bytes;
  };

  const SimulatedCluster& cluster_;
  std::vector<Inbox> inboxes_;
  std::mutex sharing_;
  std::map<std::pair<int, int>, std::vector<Page>> shared_;
  std::atomic<bool> failed_ = false;
  std::exception_ptr first_error_;
};

/// A send completes only once it is received. MPI may behave so too, and an algorithm that relies
/// on buffering should hang in a test, not on a cluster.
class ThreadTransport : public Transport {
 public:
  ThreadTransport(ThreadJob& job, int rank) : job_(job), placement_(job.placement_of(rank)) {}

  const Placement& placement() const override { return placement_; }

  Request send(Route to, std::span<const std::byte> bytes) override {
    const Address address{{placement_.rank, to.channel, to.kind, to.tag}, sent_[to]++};
    job_.count_message(placement_.rank, bytes.size());
    std::vector<std::byte> copy(bytes.begin(), bytes.end());
    Inbox& inbox = job_.inbox(to.peer);
    const std::scoped_lock lock(inbox.mutex);
    inbox.messages.emplace(address, std::move(copy));
    return transfers_.add({.receiver = to.peer, .address = address});
  }

  Request receive(Route from, std::span<std::byte> bytes) override {
    return transfers_.add({placement_.rank, {from, received_[from]++}, bytes});
  }

  bool test(Request request) override {
    if (!complete(transfers_[request])) return false;
    transfers_.remove(request);
    return true;
  }

  Shared share(size_t bytes) override {
    return job_.share(placement_.nodes[placement_.rank], buffers_shared_++, bytes);
  }

  std::unique_ptr<Transport> split(int group) override {
    require(placement_.size() == 1, "a job of several threads cannot be split");
    return group < 0 ? nullptr : std::make_unique<ThreadTransport>(job_, 0);
  }

  void send_control(const ControlMessage& message) override {
    Inbox& inbox = job_.inbox(message.peer);
    const std::scoped_lock lock(inbox.mutex);
    inbox.control_messages.push_back({placement_.rank, message.kind, message.text});
  }

  std::optional<ControlMessage> receive_control() override {
    job_.throw_if_failed();
    Inbox& inbox = job_.inbox(placement_.rank);
    const std::scoped_lock lock(inbox.mutex);
    if (inbox.control_messages.empty()) return std::nullopt;
    ControlMessage message = std::move(inbox.control_messages.front());
    inbox.control_messages.pop_front();
    return message;
  }

  void throw_if_job_ended() const override { job_.throw_if_failed(); }

  [[noreturn]] void end_job(const std::string& message, ExitCode code) override {
    const auto error = std::make_exception_ptr(SharedError(message, code));
    job_.record_failure(error);
    std::rethrow_exception(error);
  }

 private:
  struct Transfer {
    int receiver = 0;
    Address address;
    std::optional<std::span<std::byte>> destination;  ///< Empty for a send
  };

  bool complete(const Transfer& transfer) {
    Inbox& inbox = job_.inbox(transfer.receiver);
    const std::scoped_lock lock(inbox.mutex);
    const auto message = inbox.messages.find(transfer.address);
    const bool in_inbox = message != inbox.messages.end();
    if (!transfer.destination) return !in_inbox;
    if (!in_inbox) return false;
    require(message->second.size() <= transfer.destination->size(), "a message has ",
            message->second.size(), " bytes, more than ", transfer.destination->size());
    std::ranges::copy(message->second, transfer.destination->begin());
    inbox.messages.erase(message);
    return true;
  }

  ThreadJob& job_;
  Placement placement_;
  std::map<Route, int64_t> sent_;
  std::map<Route, int64_t> received_;
  RequestTable<Transfer> transfers_;
  int buffers_shared_ = 0;
};

struct LoneJob {
  SimulatedCluster cluster{{0}};
  ThreadJob job{cluster};
};

class LoneTransport final : LoneJob, public ThreadTransport {
 public:
  LoneTransport() : ThreadTransport(job, 0) {}

  std::unique_ptr<Transport> subgroup(std::span<const int> /*ranks*/) override {
    return make_lone_transport();
  }

  [[noreturn]] void end_job(const std::string& message, ExitCode code) override {
    print_diagnostic(message);
    std::_Exit(code);
  }
};

}  // namespace

std::unique_ptr<Transport> make_lone_transport() { return std::make_unique<LoneTransport>(); }

void run_on_threads(int ranks, const std::function<void(Communicator&)>& body) {
  require(ranks > 0, "a job needs at least one rank, not ", ranks);
  run_on_threads(SimulatedCluster{std::vector<int>(ranks)}, body);
}

void run_on_threads(const SimulatedCluster& cluster,
                    const std::function<void(Communicator&)>& body) {
  const auto ranks = static_cast<int>(cluster.nodes.size());
  ThreadJob job(cluster);
  const auto run_rank = [&](int rank) {
    try {
      Communicator communicator(std::make_unique<ThreadTransport>(job, rank));
      body(communicator);
      communicator.finish();
    } catch (...) {
      job.record_failure(std::current_exception());
    }
  };
  {
    std::vector<std::jthread> others;
    others.reserve(ranks - 1);
    for (int rank = 1; rank < ranks; ++rank) others.emplace_back(run_rank, rank);
    run_rank(0);
  }
  job.rethrow_failure();
}

}  // namespace ringtrain
