#include "ringtrain/comm/communicator.h"

#include <algorithm>

#include "ringtrain/comm/algorithms/channel.h"
#include "ringtrain/comm/algorithms/node_memory.h"
#include "ringtrain/comm/back_off.h"
#include "ringtrain/comm/dispatcher.h"
#include "ringtrain/comm/horovod_settings.h"
#include "ringtrain/comm/point_to_point.h"
#include "ringtrain/comm/texts.h"
#include "ringtrain/comm/watchdog/abort.h"
#include "ringtrain/comm/watchdog/watchdog.h"
#include "ringtrain/job/phase_deadline.h"

namespace ringtrain {
namespace {

/// `outcome` is absent if this rank succeeded, and otherwise holds the digit of an exit code
/// followed by the message.
SharedError merge_failures(Communicator& communicator, const std::optional<std::string>& outcome,
                           int failures, std::string_view label) {
  const auto [rank, first] = *first_text(communicator, outcome, label);
  int32_t alike = outcome == first ? 1 : 0;
  communicator.allreduce(Buffer(&alike, 1), label);
  const auto code = static_cast<ExitCode>(first.front() - '0');
  const std::string message = first.substr(1);
  if (alike == communicator.size()) return {message, code};
  return {
      concat(describe_rank(rank, communicator.hosts()[rank]), ": ", message,
             failures > 1 ? concat('\n', counted(failures - 1, "other rank"), " failed too.") : ""),
      code};
}

void check_blocks(std::span<const int64_t> offsets, const Tensor& values, int ranks,
                  std::string_view label) {
  require(
      offsets.empty() || (std::ssize(offsets) == ranks + 1 && offsets.front() == 0 &&
                          offsets.back() == values.elements() && std::ranges::is_sorted(offsets)),
      label, ": the blocks need ", ranks + 1, " offsets that rise from 0 to ", values.elements());
}

}  // namespace

/// The queue of collectives. On every rank, collective k runs in channel k % channel_count.
class Communicator::State {
 public:
  explicit State(std::unique_ptr<Transport> connected)
      : transport(std::move(connected)),
        placement(transport->placement()),
        topology(placement),
        memory(*transport, topology),
        watchdog(*transport) {
    watchdog.set_timeout(horovod.stall_timeout.value_or(default_stall_timeout));
    watchdog.set_warning(horovod.stall_warning);
    channels.reserve(channel_count);
    for (int index = 0; index < channel_count; ++index) {
      channels.emplace_back(*transport, topology, memory.mailbox(), index, memory.staging());
    }
  }

  Ticket start(Signature::Terms terms, const Tensor& values, std::string_view label,
               std::span<const int64_t> offsets = {}, const Blocks* results = nullptr) {
    if (placement.size() == 1) return finished++;
    terms.dtype = values.dtype();
    // In an all-to-all each rank has lengths of its own.
    terms.elements = results == nullptr ? values.elements() : 0;
    terms.sequence = finished + std::ssize(queue);
    terms.digest = digest_of(label, results == nullptr ? offsets : offsets.first(0));
    memory.choose_algorithm(
        queue.emplace_back(Collective{{terms, label}, values, offsets, results, &threads}));
    if (observer != nullptr) observer->started(label, values.bytes());
    advance();
    return terms.sequence;
  }

  Ticket start_sum(Signature::Terms terms, const Tensor& values, std::string_view label,
                   std::span<const int64_t> offsets = {}) {
    require(terms.reduction == Reduction::sum || terms.algorithm != AllreduceAlgorithm::mpi, label,
            ": MPI's all-reduce is only used for sums");
    require(terms.algorithm != AllreduceAlgorithm::nccl, label,
            ": NCCL cannot reduce values in host memory. Use AllreduceAlgorithm::automatic.");
    require(!memory.is_one_copy(values), label, ": cannot sum a buffer that a node has only once");
    return start(terms, values, label, offsets);
  }

  /// Returns whether any collective made progress.
  bool advance() {
    // The buffers of unfinished collectives may have been freed since the job ended.
    transport->throw_if_job_ended();
    try {
      bool moved = false;
      do {
        moved |= advance_channels();
      } while (retire());
      progress += moved ? 1 : 0;
      return moved;
    } catch (const std::exception& error) {
      // Throwing is not safe here. Destructors would free memory that MPI still writes to, or wait
      // for a GPU that is waiting for the other ranks.
      abort_job(*transport, error.what(), exit_failed);
    }
  }

  /// `label()` describes what this rank is waiting for.
  void wait_until(const auto& done, const auto& label) {
    constexpr double seconds_between_watches = 1e-3;
    const Stopwatch in_all;
    Stopwatch idle = in_all;
    double watched_at = 0;
    while (!done()) {
      if (advance()) {
        idle.restart();
        watched_at = 0;
        continue;
      }
      const double seconds = idle.seconds();
      if (seconds - watched_at >= seconds_between_watches) {
        if (watched_at == 0) watchdog.reset();
        watched_at = seconds;
        watchdog.watch(label());
      }
      back_off(seconds);
    }
    if (observer != nullptr) observer->waited(in_all.seconds());
  }

  void wait(Ticket ticket) {
    require(ticket < finished + std::ssize(queue), "collective ", ticket, " was never started");
    wait_until([&] { return ticket < finished; },
               [&] { return std::string_view(queue.front().signature.label.data()); });
  }

  HorovodSettings horovod = HorovodSettings::from_environment();
  std::unique_ptr<Transport> transport;
  const Placement& placement;
  Topology topology;
  NodeMemory memory;
  Watchdog watchdog;
  HostThreads threads;
  std::vector<Channel> channels;
  /// The unfinished collectives, oldest first. The queue is short, and a deque would allocate in
  /// steady state.
  std::vector<Collective> queue;
  Ticket finished = 0;
  int64_t progress = 0;
  CollectiveObserver* observer = nullptr;
  bool finishes_when_dropped = false;

 private:
  bool advance_channels() {
    bool moved = false;
    const int64_t running = std::min<int64_t>(std::ssize(queue), channel_count);
    for (Ticket ticket = finished; ticket < finished + running; ++ticket) {
      Channel& channel = channels[ticket % channel_count];
      if (ticket == started_) {
        channel.start(queue[ticket - finished]);
        ++started_;
      }
      moved |= channel.advance();
    }
    return moved;
  }

  bool retire() {
    if (queue.empty() || !channels[finished % channel_count].done()) return false;
    queue.erase(queue.begin());
    ++finished;
    if (observer != nullptr) observer->finished();
    return true;
  }

  Ticket started_ = 0;
};

Communicator::Communicator(std::unique_ptr<Transport> transport)
    : state_(std::make_unique<State>(std::move(transport))) {}

Communicator::~Communicator() {
  if (!state_->finishes_when_dropped || !is_connected()) return;
  if (std::uncaught_exceptions() == 0) {
    finish();
  } else if (!state_->queue.empty()) {
    // The program may catch the exception and use MPI again, which would then write to the memory
    // of these collectives. A failing rank cannot wait for them, so that memory is never freed.
    [[maybe_unused]] const State* leaked = state_.release();
  }
}

int Communicator::rank() const { return state_->placement.rank; }
int Communicator::size() const { return state_->placement.size(); }
int Communicator::local_rank() const { return state_->placement.local_rank; }
int Communicator::local_size() const { return state_->placement.local_size; }
int Communicator::nodes() const { return state_->topology.nodes; }
const std::vector<std::string>& Communicator::hosts() const { return state_->placement.hosts; }

SharedBuffer Communicator::allocate_shared(DType dtype, int64_t elements, Copies copies,
                                           std::string_view label) {
  // The watchdog cannot see into MPI's allocation, so the ranks first meet in a collective. Its
  // signature also checks that they ask for the same size.
  wait(state_->start({.operation = Operation::allocate, .root = static_cast<int32_t>(copies)},
                     Tensor::borrow(nullptr, dtype, {elements}), label));
  const PhaseDeadline guard(std::string(label), state_->watchdog.timeout());
  return state_->memory.allocate(dtype, elements, copies);
}

bool Communicator::is_shared(const Tensor& values) const { return state_->memory.holds(values); }

auto Communicator::start_allreduce(const Tensor& values, AllreduceAlgorithm algorithm,
                                   std::string_view label, Reduction reduction) -> Ticket {
  return state_->start_sum({Operation::allreduce, algorithm, reduction}, values, label);
}

auto Communicator::start_reduce_scatter(const Tensor& values, AllreduceAlgorithm algorithm,
                                        std::string_view label, std::span<const int64_t> offsets,
                                        Reduction reduction) -> Ticket {
  check_blocks(offsets, values, size(), label);
  return state_->start_sum({Operation::reduce_scatter, algorithm, reduction}, values, label,
                           offsets);
}

auto Communicator::start_alltoall(const Tensor& values, std::span<const int64_t> offsets,
                                  const Blocks& results, std::string_view label) -> Ticket {
  return state_->start({Operation::alltoall}, values, label, offsets, &results);
}

auto Communicator::start_broadcast(const Tensor& values, int root, std::string_view label)
    -> Ticket {
  return state_->start({.operation = Operation::broadcast, .root = root}, values, label);
}

auto Communicator::start_comparison(std::string_view label) -> Ticket {
  return state_->start({Operation::comparison}, {}, label);
}

auto Communicator::start_barrier(std::string_view label) -> Ticket {
  return state_->start({Operation::barrier}, {}, label);
}

auto Communicator::start_finish() -> Ticket {
  return state_->start({Operation::finish}, {}, "the end of the job");
}

auto Communicator::start_allgather(const Tensor& values, std::string_view label,
                                   std::span<const int64_t> offsets) -> Ticket {
  check_blocks(offsets, values, size(), label);
  return state_->start({Operation::allgather}, values, label, offsets);
}

void Communicator::sendrecv(const Tensor& values, int to, const Tensor& results, int from,
                            std::string_view label) {
  PointToPoint send(*state_->transport, PointToPoint::Direction::send, values, to);
  PointToPoint receive(*state_->transport, PointToPoint::Direction::receive, results, from);
  const auto has_moved = [&] {
    try {
      const bool received = receive.advance();
      return send.advance() || received;
    } catch (const std::exception& error) {
      // As in a collective, throwing would free memory that MPI still writes to.
      abort_job(*state_->transport, error.what(), exit_failed);
    }
  };
  while (!send.done() || !receive.done()) state_->wait_until(has_moved, [&] { return label; });
}

void Communicator::poll() { state_->advance(); }

bool Communicator::finished(Ticket ticket) const { return ticket < state_->finished; }

void Communicator::wait(Ticket ticket) { state_->wait(ticket); }

void Communicator::wait_all() {
  if (!state_->queue.empty()) wait(state_->queue.back().signature.terms.sequence);
}

void Communicator::wait_until(const std::function<bool()>& done, std::string_view label) {
  state_->wait_until(done, [&] { return label; });
}

void Communicator::barrier(std::string_view name) { wait(start_barrier(name)); }

int64_t Communicator::progress() const { return state_->progress; }
void Communicator::note_progress() { ++state_->progress; }
Transport& Communicator::transport() { return *state_->transport; }
Watchdog& Communicator::watchdog() { return state_->watchdog; }

std::vector<int64_t> Communicator::gather_lengths(int64_t own, std::string_view label) {
  std::vector<int64_t> lengths(size());
  lengths[rank()] = own;
  wait(state_->start_sum({Operation::allgather_lengths}, Buffer(lengths).tensor(), label));
  return lengths;
}

void Communicator::together(std::string_view label, const std::function<void()>& work) {
  std::optional<std::string> outcome;
  try {
    work();
  } catch (const std::exception& error) {
    outcome = concat(static_cast<int>(exit_code_of(error)), message_of(error));
  }
  int32_t failures = outcome ? 1 : 0;
  wait(state_->start_sum({Operation::together}, Buffer(&failures, 1).tensor(), label));
  if (failures > 0) throw merge_failures(*this, outcome, failures, label);
}

std::unique_ptr<Communicator> Communicator::split(int group) {
  // The watchdog cannot see into MPI's own call, so the ranks first meet in a barrier.
  barrier("splitting the job");
  std::unique_ptr<Transport> transport = state_->transport->split(group);
  if (!transport) return nullptr;
  auto part = std::make_unique<Communicator>(std::move(transport));
  part->set_stall_timeout(stall_timeout());
  part->use_threads(state_->threads);
  part->state_->watchdog.share_advice_of(state_->watchdog);
  part->on_abort([&whole = *state_->transport](const std::string& message) {
    if (whole.abort_observer) whole.abort_observer(message);
  });
  part->finish_when_dropped();
  return part;
}

void Communicator::use_threads(const HostThreads& threads) { state_->threads = threads; }

void Communicator::set_observer(CollectiveObserver* observer) { state_->observer = observer; }

void Communicator::set_stall_timeout(double seconds) { state_->watchdog.set_timeout(seconds); }

double Communicator::stall_timeout() const { return state_->watchdog.timeout(); }

std::optional<int64_t> Communicator::fusion_threshold() const {
  return state_->horovod.fusion_threshold;
}

void Communicator::set_stall_advice(std::string advice) {
  state_->watchdog.set_advice(std::move(advice));
}

void Communicator::on_abort(std::function<void(const std::string&)> observer) {
  state_->transport->abort_observer = std::move(observer);
}

void Communicator::keep_alive() { state_->watchdog.keep_alive(); }

int64_t Communicator::bytes_sent() const {
  int64_t bytes = 0;
  for (const Channel& channel : state_->channels) bytes += channel.bytes_sent();
  return bytes;
}

void Communicator::finish() { wait(start_finish()); }

void Communicator::finish_when_dropped() { state_->finishes_when_dropped = true; }

bool Communicator::is_connected() const { return state_->transport->is_connected(); }

void Communicator::abort(const std::string& message, ExitCode code) {
  // The buffers of unfinished collectives may already be freed, and any MPI call could touch them.
  // So this rank does not coordinate with the others, and several may print a message.
  if (!state_->queue.empty()) state_->transport->end_job(message, code);
  abort_job(*state_->transport, message, code);
}

}  // namespace ringtrain
