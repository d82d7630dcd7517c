#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ringtrain/comm/algorithms/allreduce_algorithm.h"
#include "ringtrain/comm/buffer.h"
#include "ringtrain/comm/pending.h"
#include "ringtrain/core/error.h"
#include "ringtrain/device/reduction.h"
#include "ringtrain/trace/collective_observer.h"

namespace ringtrain {

class Dispatcher;
using Carrier = Dispatcher;  ///< An older name, kept for existing programs
struct GpuLink;
struct HostThreads;
class Transport;
class Watchdog;

inline constexpr double default_stall_timeout = 600;
/// An older name, kept for existing programs.
inline constexpr double usual_stall_timeout = default_stall_timeout;

/// How many copies of a shared buffer a node holds.
enum class Copies : uint8_t {
  per_rank,
  /// Cannot be reduced. Each rank writes its own block, and an all-gather completes the buffer.
  per_node,
};

struct SharedBuffer {
  Tensor values;  ///< Absent if sharing is not needed or not possible
  /// Why sharing is not possible: "/dev/shm on n2 has 3.0 MiB free, but 57 MiB is needed"
  std::string obstacle;
};

/// An error that every rank throws, as in Communicator::together(). Only one rank prints it.
class SharedError : public Error {
 public:
  SharedError(const std::string& message, ExitCode code) : Error(message), code_(code) {}
  ExitCode code() const { return code_; }

 private:
  ExitCode code_;
};

/// The ranks of a job, and collectives among them.
///
/// Every rank must make the same calls in the same order and with the same names, such as "step 12,
/// bucket 2". If the ranks disagree or one does not arrive, the job ends inside the call, and the
/// message gives that name. Only the thread that started MPI may use a Communicator.
class Communicator {
 public:
  /// Waits for every rank. Programs get theirs from run() or adopt().
  explicit Communicator(std::unique_ptr<Transport> transport);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  int rank() const;
  int size() const;
  /// The position of this rank among the ranks on its node.
  int local_rank() const;
  int local_size() const;
  int nodes() const;
  /// The host name of each rank.
  const std::vector<std::string>& hosts() const;

  /// Reduces in place. Every rank gets bit-identical results.
  void allreduce(const Buffer& values, Reduction reduction, std::string_view name = "");
  void allreduce(const Buffer& values, std::string_view name = "") {
    allreduce(values, Reduction::sum, name);
  }
  Pending allreduce_async(const Buffer& values, Reduction reduction, std::string_view name = "");
  /// Fuses small buffers of the same type into one all-reduce.
  void grouped_allreduce(const std::vector<Buffer>& group, Reduction reduction,
                         std::string_view name = "");
  Pending grouped_allreduce_async(const std::vector<Buffer>& group, Reduction reduction,
                                  std::string_view name = "");
  /// Reduces in place, and returns the part of the values that holds this rank's results. The other
  /// values become undefined. The parts differ in length by at most one, and longer ones come
  /// first.
  Portion reducescatter(const Buffer& values, Reduction reduction, std::string_view name = "");

  void broadcast(const Buffer& values, int root, std::string_view name = "");
  /// The lengths may differ between ranks.
  Blocks allgather(const ConstBuffer& values, std::string_view name = "");
  std::vector<std::string> allgather(std::string_view text, std::string_view name = "");
  /// Sends the next counts[r] values to rank r. Without counts, every rank gets an equal share.
  Blocks alltoall(const ConstBuffer& values, std::vector<int64_t> counts = {},
                  std::string_view name = "");
  void barrier(std::string_view name = "a barrier");

  /// Returns a communicator of the ranks that pass the same number, in their present order. A
  /// negative number gives null. All ranks of a group must destroy it together, before they destroy
  /// this communicator.
  std::unique_ptr<Communicator> split(int group);

  /// A wait that makes no progress for this many seconds ends the job. Zero means no limit.
  void set_stall_timeout(double seconds);
  /// Tells the ranks that wait for this one that it is busy and not stalled. The call is cheap.
  /// During long work, make it at least three times per stall timeout.
  void keep_alive();

  // Internal: the calls above and the trainer are built from the rest of this class. It works on
  // host memory, and may change between releases.

  /// Identifies a started collective. Collectives finish in the order in which they start.
  using Ticket = int64_t;

  /// Allocates a zeroed buffer that a node's ranks can reduce in place without messages, if they
  /// all pass the same slice of it. It lives as long as this object. Either every rank gets a
  /// buffer or none does.
  SharedBuffer allocate_shared(DType dtype, int64_t elements, Copies copies,
                               std::string_view label);
  bool is_shared(const Tensor& values) const;

  /// Starts an in-place reduction. For an average, the caller divides the sum.
  Ticket start_allreduce(const Tensor& values, AllreduceAlgorithm algorithm, std::string_view label,
                         Reduction reduction = Reduction::sum);
  // The next two calls work in place, on one block per rank. The block of rank r runs from
  // offsets[r] to offsets[r + 1], and the offsets must stay valid until the collective finishes.
  // Without offsets, the blocks differ in length by at most one, and longer ones come first.

  /// Each rank gets the sum of its block; its other blocks are left with arbitrary values.
  /// Algorithms other than the ring and shared memory do a whole all-reduce.
  Ticket start_reduce_scatter(const Tensor& values, AllreduceAlgorithm algorithm,
                              std::string_view label, std::span<const int64_t> offsets = {},
                              Reduction reduction = Reduction::sum);
  /// Each rank gets the other ranks' blocks. The algorithm depends on their size, and on whether
  /// they are in a shared buffer.
  Ticket start_allgather(const Tensor& values, std::string_view label,
                         std::span<const int64_t> offsets = {});
  /// Does not copy the block that a rank sends to itself. `results` must stay valid until the
  /// collective finishes.
  Ticket start_alltoall(const Tensor& values, std::span<const int64_t> offsets,
                        const Blocks& results, std::string_view label);
  Ticket start_broadcast(const Tensor& values, int root, std::string_view label);
  /// Moves no data, and only checks that all ranks pass the same label.
  Ticket start_comparison(std::string_view label);
  Ticket start_barrier(std::string_view label);
  /// See finish().
  Ticket start_finish();

  /// Sends `values` to rank `to` while it receives `results` from rank `from`, and waits for both.
  /// Either tensor may be absent. Only those ranks take part, and their sizes are not compared.
  void sendrecv(const Tensor& values, int to, const Tensor& results, int from,
                std::string_view label);

  /// Advances the started collectives without blocking. It is cheap enough to call after every op.
  void poll();
  bool finished(Ticket ticket) const;
  void wait(Ticket ticket);
  /// Waits for every collective that this rank has started.
  void wait_all();
  /// Waits, under the same watchdog, for something else that depends on the other ranks, such as a
  /// GPU event behind an NCCL all-reduce. `done` must not block.
  void wait_until(const std::function<bool()>& done, std::string_view label);

  // For a caller that waits for several communicators at once, and so cannot use wait().
  /// A count that rises whenever a collective makes progress.
  int64_t progress() const;
  void note_progress();
  Transport& transport();
  Watchdog& watchdog();

  /// Runs `work`, which makes no collective call, on every rank. If it throws on any, all throw
  /// one SharedError, which names the rank and host unless all ranks failed alike.
  void together(std::string_view label, const std::function<void()>& work);

  /// Call it only while no collective is in flight. Later groups from split() inherit the threads.
  void use_threads(const HostThreads& threads);
  /// Pass null to remove the observer. Set one only while no collective is in flight.
  void set_observer(CollectiveObserver* observer);

  double stall_timeout() const;
  /// Adds text to the report of a stall, such as where the last checkpoint is.
  void set_stall_advice(std::string advice);
  /// If this rank aborts the job, `observer` gets the message first. It must not throw.
  void on_abort(std::function<void(const std::string& message)> observer);
  /// The value of HOROVOD_FUSION_THRESHOLD, if it is set.
  std::optional<int64_t> fusion_threshold() const;

  /// The payload bytes that this rank has sent, not counting MPI's own all-reduce.
  int64_t bytes_sent() const;

  /// Waits until every rank has made its last call. run_in_world() calls this and abort().
  void finish();
  /// Makes the destructor call finish(), unless an exception is propagating.
  void finish_when_dropped();
  /// False once the program has ended MPI, after which no collective is possible.
  bool is_connected() const;
  /// Ends all ranks. If several call this at the same time, only one prints its message.
  [[noreturn]] void abort(const std::string& message, ExitCode code);

 private:
  class State;

  Dispatcher dispatcher_for(const ConstBuffer& buffer, std::string_view name);
  std::vector<int64_t> gather_lengths(int64_t own, std::string_view label);

  std::unique_ptr<State> state_;
  std::unique_ptr<GpuLink> gpu_;  ///< Created by the first call on GPU buffers
};

}  // namespace ringtrain
