#include "ringtrain/comm/transport/mpi_transport.h"

#include <mpi.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <list>
#include <thread>

#include "ringtrain/comm/algorithms/sum.h"
#include "ringtrain/comm/transport/mpi_windows.h"
#include "ringtrain/comm/transport/pmix_fence.h"
#include "ringtrain/core/environment.h"
#include "ringtrain/core/log.h"
#include "ringtrain/job/phase_deadline.h"

namespace ringtrain {
namespace {

template <class... Parts>
void check(int status, const Parts&... action) {
  if (status == MPI_SUCCESS) [[likely]] {
    return;
  }
  fail("MPI could not ", action..., ": ", mpi_error_text(status));
}

int as_count(size_t count) {
  require(count <= Transport::max_message_bytes, "a message of ", count, " was not split");
  return static_cast<int>(count);
}

/// Every MPI allows tags up to 32,767.
int mpi_tag(Route route) { return 4 * route.tag + static_cast<int>(route.kind); }

MPI_Datatype mpi_type(DType dtype) {
  switch (dtype) {
    case DType::fp32:
      return MPI_FLOAT;
    case DType::bf16:
      return MPI_UINT16_T;
    case DType::fp64:
      return MPI_DOUBLE;
    case DType::int32:
      return MPI_INT32_T;
    case DType::int64:
      return MPI_INT64_T;
    default:
      fail("MPI cannot sum ", name_of(dtype));
  }
}

MPI_Op sum_of(DType dtype) {
  if (dtype != DType::bf16) return MPI_SUM;
  static MPI_Op sum_of_bf16 = [] {
    const auto add = [](void* terms, void* sums, int* count, MPI_Datatype* /*type*/) {
      add_to({static_cast<std::byte*>(sums), *count * sizeof(BFloat16)},
             static_cast<const std::byte*>(terms), DType::bf16);
    };
    MPI_Op made = MPI_OP_NULL;
    check(MPI_Op_create(add, /*commute=*/1, &made), "create an operation that sums bf16");
    return made;
  }();
  return sum_of_bf16;
}

/// A private duplicate of an MPI communicator. Its messages match no others, and MPI returns its
/// errors instead of aborting.
class PrivateComm {
 public:
  explicit PrivateComm(MPI_Comm world) {
    check(MPI_Comm_dup(world, &handle_), "duplicate a communicator");
    MPI_Comm_set_errhandler(handle_, MPI_ERRORS_RETURN);
  }
  PrivateComm(const PrivateComm&) = delete;
  PrivateComm& operator=(const PrivateComm&) = delete;
  ~PrivateComm() {
    if (mpi_is_running()) MPI_Comm_free(&handle_);
  }

  MPI_Comm get() const { return handle_; }

 private:
  MPI_Comm handle_ = MPI_COMM_NULL;
};

Placement find_placement(MPI_Comm world, MPI_Comm node) {
  Placement placement;
  int size = 0;
  MPI_Comm_rank(world, &placement.rank);
  MPI_Comm_size(world, &size);
  MPI_Comm_rank(node, &placement.local_rank);
  MPI_Comm_size(node, &placement.local_size);

  struct Location {
    std::array<char, 256> host;
    int first_rank;
  };
  std::vector<Location> locations(size);
  Location& own = locations[placement.rank];
  host_name().copy(own.host.data(), own.host.size() - 1);
  own.first_rank = placement.rank;
  check(MPI_Bcast(&own.first_rank, 1, MPI_INT, 0, node), "find a node's first rank");
  check(MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, locations.data(), sizeof own, MPI_BYTE,
                      world),
        "gather the hosts' names");
  int nodes = 0;
  for (const auto& [host, first_rank] : locations) {
    placement.nodes.push_back(first_rank == placement.size() ? nodes++
                                                             : placement.nodes[first_rank]);
    placement.hosts.emplace_back(host.data());
  }
  return placement;
}

class MpiTransport final : public Transport {
 public:
  explicit MpiTransport(MPI_Comm world)
      : control_(world),
        windows_(control_.get()),
        placement_(find_placement(control_.get(), windows_.node())) {
    for (int channel = 0; channel < channel_count; ++channel) channels_.emplace_back(world);
  }
  MpiTransport(const MpiTransport&) = delete;
  MpiTransport& operator=(const MpiTransport&) = delete;

  ~MpiTransport() override {
    if (!mpi_is_running() || std::uncaught_exceptions() > 0) return;
    // MPI requires every message to be received. All ranks have finished by now, so only a few
    // short answers to a liveness check can remain.
    while (receive_control() || !outbox_.empty()) release_sent_messages();
  }

  const Placement& placement() const override { return placement_; }

  Request send(Route to, std::span<const std::byte> bytes) override {
    const Request request = transfers_.add({MPI_REQUEST_NULL, to.peer});
    check(MPI_Isend(bytes.data(), as_count(bytes.size()), MPI_BYTE, to.peer, mpi_tag(to),
                    channels_[to.channel].get(), &transfers_[request].handle),
          "send to rank ", to.peer);
    return request;
  }

  Request receive(Route from, std::span<std::byte> bytes) override {
    const auto peer = from.peer == Route::any_peer ? std::nullopt : std::optional(from.peer);
    const Request request = transfers_.add({MPI_REQUEST_NULL, peer});
    check(MPI_Irecv(bytes.data(), as_count(bytes.size()), MPI_BYTE, peer.value_or(MPI_ANY_SOURCE),
                    mpi_tag(from), channels_[from.channel].get(), &transfers_[request].handle),
          "receive from rank ", from.peer);
    return request;
  }

  bool test(Request request) override {
    Transfer& transfer = transfers_[request];
    int complete = 0;
    const int status = MPI_Test(&transfer.handle, &complete, MPI_STATUS_IGNORE);
    if (status != MPI_SUCCESS) [[unlikely]] {
      check(status, "exchange data with ",
            transfer.peer ? placement_.describe(*transfer.peer) : "the other ranks");
    }
    if (complete != 0) transfers_.remove(request);
    return complete != 0;
  }

  bool has_allreduce() const override { return true; }

  Request allreduce(int channel, const Tensor& values) override {
    const Request request = transfers_.add({MPI_REQUEST_NULL, std::nullopt});
    check(MPI_Iallreduce(MPI_IN_PLACE, values.raw(), as_count(values.elements()),
                         mpi_type(values.dtype()), sum_of(values.dtype()), channels_[channel].get(),
                         &transfers_[request].handle),
          "start an all-reduce");
    return request;
  }

  Shared share(size_t bytes) override { return windows_.open(bytes); }

  std::unique_ptr<Transport> split(int group) override {
    MPI_Comm part = MPI_COMM_NULL;
    check(MPI_Comm_split(control_.get(), group < 0 ? MPI_UNDEFINED : group, placement_.rank, &part),
          "split the job");
    return group < 0 ? nullptr : take_over(part);
  }

  std::unique_ptr<Transport> subgroup(std::span<const int> ranks) override {
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Group members = MPI_GROUP_NULL;
    MPI_Comm part = MPI_COMM_NULL;
    // MPICH can crash unless the group was taken from the communicator that creates the new one.
    MPI_Comm_group(channels_[0].get(), &all);
    check(MPI_Group_incl(all, as_count(ranks.size()), ranks.data(), &members), "list a group");
    // Open MPI sends ordinary messages with this tag, so it must differ from the routes' tags, and
    // the control communicator's probes must not see them.
    constexpr int unused_tag = 3;
    check(MPI_Comm_create_group(channels_[0].get(), members, unused_tag, &part), "create a group");
    MPI_Group_free(&members);
    MPI_Group_free(&all);
    return take_over(part);
  }

  bool is_connected() const override { return mpi_is_running(); }

  // Errors are ignored here, because a liveness check is expected to meet unreachable ranks.
  void send_control(const ControlMessage& message) override {
    // Testing the whole outbox for each message would take n^2 tests when many ranks are stuck.
    if (outbox_.size() >= 2 * unsent_) release_sent_messages();
    OutgoingMessage& posted = outbox_.emplace_back(OutgoingMessage{message.text});
    MPI_Isend(posted.text.data(), as_count(posted.text.size()), MPI_CHAR, message.peer,
              static_cast<int>(message.kind), control_.get(), &posted.handle);
  }

  std::optional<ControlMessage> receive_control() override {
    int found = 0;
    MPI_Status status{};
    // The first probe may only make MPI process the messages that have arrived, so probe twice.
    for (int attempt = 0; attempt < 2 && found == 0; ++attempt) {
      MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, control_.get(), &found, &status);
    }
    if (found == 0) return std::nullopt;
    int length = 0;
    MPI_Get_count(&status, MPI_CHAR, &length);
    ControlMessage message{status.MPI_SOURCE, static_cast<ControlMessage::Kind>(status.MPI_TAG),
                           std::string(length, ' ')};
    MPI_Recv(message.text.data(), length, MPI_CHAR, message.peer, status.MPI_TAG, control_.get(),
             MPI_STATUS_IGNORE);
    return message;
  }

  [[noreturn]] void end_job(const std::string& message, ExitCode code) override {
    print_diagnostic(message);
    std::fflush(nullptr);
    // The launcher forwards output and the abort separately, and may drop what comes second.
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    const PhaseDeadline guard("MPI's abort", 10);
    if (abort_observer) abort_observer(message);
    MPI_Abort(MPI_COMM_WORLD, code);
    std::_Exit(code);
  }

 private:
  struct Transfer {
    MPI_Request handle;
    std::optional<int> peer;
  };

  struct OutgoingMessage {
    std::string text;
    MPI_Request handle = MPI_REQUEST_NULL;
  };

  std::unique_ptr<Transport> take_over(MPI_Comm part) const {
    auto transport = std::make_unique<MpiTransport>(part);
    const int own = placement_.job_rank(placement_.rank);
    std::vector<int>& job_ranks = transport->placement_.job_ranks;
    job_ranks.resize(transport->placement_.size());
    check(MPI_Allgather(&own, 1, MPI_INT, job_ranks.data(), 1, MPI_INT, part), "split the job");
    MPI_Comm_free(&part);
    return transport;
  }

  void release_sent_messages() {
    outbox_.remove_if([](OutgoingMessage& posted) {
      int complete = 0;
      return MPI_Test(&posted.handle, &complete, MPI_STATUS_IGNORE) != MPI_SUCCESS || complete != 0;
    });
    unsent_ = outbox_.size();
  }

  /// Each channel has a communicator and not just a tag, because MPI's own collectives must start
  /// in the same order on all ranks of a communicator.
  std::deque<PrivateComm> channels_;
  PrivateComm control_;
  MpiWindows windows_;
  Placement placement_;
  RequestTable<Transfer> transfers_;
  std::list<OutgoingMessage> outbox_;
  size_t unsent_ = 0;  ///< What remained in the outbox when it was last tested
};

std::string library_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  return text.data();
}

// Before 4.2, MPICH's MPI_Finalize waits for UCX to flush each connection that the rank has sent
// on, and then blocks in a PMI barrier. A peer whose own flush needs an answer then waits for ever.
// That cannot happen if every rank has sent to every other, and none answers before it flushes.
void avoid_deadlock_in_finalize() {
  const std::string version = library_version();
  if (!contains_any(version, {"ch4:ucx"}) ||
      !contains_any(version, {"Version:\t3.", "Version:\t4.0", "Version:\t4.1"})) {
    return;
  }
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const PrivateComm world(MPI_COMM_WORLD);
  for (int distance = 1; distance < size; ++distance) {
    char byte = 0;
    MPI_Sendrecv_replace(&byte, 1, MPI_CHAR, (rank + distance) % size, 0,
                         (rank + size - distance) % size, 0, world.get(), MPI_STATUS_IGNORE);
  }
  MPI_Barrier(world.get());
  std::this_thread::sleep_for(std::chrono::milliseconds(500));  // Until all have left the barrier
}

}  // namespace

bool mpi_is_running() {
  int started = 0;
  int ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return started != 0 && ended == 0;
}

std::string mpi_library_name() {
  const std::string version = library_version();
  return version.substr(0, version.find_first_of(",\n"));
}

LinkedLibrary linked_mpi() {
  return {RINGTRAIN_BUILT_MPI, mpi_library_name(), reinterpret_cast<const void*>(MPI_Init)};
}

std::unique_ptr<Transport> start_mpi() {
  int provided = MPI_THREAD_SINGLE;
  check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided), "start");
  require(
      provided >= MPI_THREAD_FUNNELED, mpi_library_name(),
      " does not allow a process to have other threads. Use an MPI that has MPI_THREAD_FUNNELED.");
  await_mpi_init_of_all_ranks();
  return std::make_unique<MpiTransport>(MPI_COMM_WORLD);
}

std::unique_ptr<Transport> connect_for_threads(std::optional<int> fortran_handle) {
  int started = 0;
  int provided = MPI_THREAD_SINGLE;
  MPI_Initialized(&started);
  if (started == 0) {
    check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided), "start");
    await_mpi_init_of_all_ranks();
  }
  require(mpi_is_running(), "MPI has already been finalized, and cannot start again.");
  MPI_Query_thread(&provided);
  require(provided == MPI_THREAD_MULTIPLE,
          "collectives in the background need MPI_THREAD_MULTIPLE. ",
          started != 0 ? "The program has started MPI with less. If it uses mpi4py, leave "
                         "mpi4py.rc.thread_level at its default."
                       : "This MPI does not provide it, so use another.");
  return connect_over(fortran_handle.value_or(MPI_Comm_c2f(MPI_COMM_WORLD)));
}

std::unique_ptr<Transport> connect_over(int fortran_handle) {
  require(mpi_is_running(), "MPI is not running. Call adopt() between MPI_Init and MPI_Finalize.");
  MPI_Comm given = MPI_Comm_f2c(fortran_handle);
  require(given != MPI_COMM_NULL, "adopt() was given MPI_COMM_NULL. Call it only on the members.");
  return std::make_unique<MpiTransport>(given);
}

void plain_mpi_allreduce(const Tensor& values) {
  check(MPI_Allreduce(MPI_IN_PLACE, values.raw(), as_count(values.elements()),
                      mpi_type(values.dtype()), sum_of(values.dtype()), MPI_COMM_WORLD),
        "do an all-reduce");
}

void end_mpi() {
  avoid_deadlock_in_finalize();
  MPI_Finalize();
}

}  // namespace ringtrain
