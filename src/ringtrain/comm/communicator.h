#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ringtrain/comm/buffer.h"
#include "ringtrain/comm/pending.h"
#include "ringtrain/core/error.h"
#include "ringtrain/device/reduction.h"
#include "ringtrain/trace/collective_observer.h"

namespace ringtrain {

class Carrier;
struct GpuLink;
class Transport;

inline constexpr double default_stall_timeout = 600;
/// Its name in release 0.1.
inline constexpr double usual_stall_timeout = default_stall_timeout;

/// `shared_memory` stands for what `automatic` does: it is taken wherever the values allow.
enum class AllreduceAlgorithm : uint8_t {
  automatic,
  ring,
  mpi,
  reduce_to_one,
  recursive_doubling,
  shared_memory,
};

std::string_view name_of(AllreduceAlgorithm algorithm);

/// How many of a shared buffer there are.
enum class Copies : uint8_t {
  per_rank,
  per_node,  ///< Not for sums: each rank writes its own block, and an all-gather completes it.
};

struct SharedBuffer {
  Tensor values;         ///< Absent if there is nothing to share, or an obstacle
  std::string obstacle;  ///< "/dev/shm on n2 has 3.0 MiB free, but 57 MiB is needed"
};

/// What Communicator::together() throws on every rank, so that one of them can report it.
class SharedError : public Error {
 public:
  SharedError(const std::string& message, ExitCode code) : Error(message), code_(code) {}
  ExitCode code() const { return code_; }

 private:
  ExitCode code_;
};

/// The ranks of a job, and collectives among them.
///
/// Every rank makes the same calls in the same order, under the same names, such as "step 12,
/// bucket 2". If ranks disagree or one of them does not arrive, the job ends from inside the call,
/// with that name in the message. One thread uses a Communicator: the one that started MPI.
class Communicator {
 public:
  /// Waits for every rank. Programs get theirs from run() or adopt().
  explicit Communicator(std::unique_ptr<Transport> transport);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  int rank() const;
  int size() const;
  /// Among the ranks on this node.
  int local_rank() const;
  int local_size() const;
  int nodes() const;
  /// By rank.
  const std::vector<std::string>& hosts() const;

  /// In place. Every rank gets the same bits.
  void allreduce(const Buffer& values, Reduction reduction, std::string_view name = "");
  void allreduce(const Buffer& values, std::string_view name = "") {
    allreduce(values, Reduction::sum, name);
  }
  Pending allreduce_async(const Buffer& values, Reduction reduction, std::string_view name = "");
  /// Packs small buffers of one type together, so that they pay for one all-reduce.
  void grouped_allreduce(const std::vector<Buffer>& group, Reduction reduction,
                         std::string_view name = "");
  Pending grouped_allreduce_async(const std::vector<Buffer>& group, Reduction reduction,
                                  std::string_view name = "");
  /// In place. Returns the part of the values that holds this rank's results; the rest is spoilt.
  /// The parts are as even as can be, the longer ones first.
  Portion reducescatter(const Buffer& values, Reduction reduction, std::string_view name = "");

  void broadcast(const Buffer& values, int root, std::string_view name = "");
  /// The lengths may differ between ranks.
  Blocks allgather(const ConstBuffer& values, std::string_view name = "");
  std::vector<std::string> allgather(std::string_view text, std::string_view name = "");
  /// Sends rank r the next counts[r] values; without counts, equal shares.
  Blocks alltoall(const ConstBuffer& values, std::vector<int64_t> counts = {},
                  std::string_view name = "");
  void barrier(std::string_view name = "a barrier");

  /// The ranks that give the same number, in their order, as a job of their own. A negative number
  /// gives null. All ranks of a group drop it together, before they drop this communicator.
  std::unique_ptr<Communicator> split(int group);

  /// Seconds without progress after which a wait ends the job; zero for never.
  void set_stall_timeout(double seconds);
  /// Says that this rank is getting on with long work of its own, so that ranks waiting for it do
  /// not take it for stalled. Cheap. Call it at least three times per stall timeout.
  void keep_alive();

  // What follows is what the calls above and the trainer are made of. It works on host memory, and
  // may change between releases.

  /// Identifies a collective that was started. They finish in the order in which they start.
  using Ticket = int64_t;

  /// Zeros on which a node's ranks work in place, with no message between them, provided that all
  /// give a collective the same slice. They last as long as this object. All ranks get them or
  /// none.
  SharedBuffer allocate_shared(DType dtype, int64_t elements, Copies copies,
                               std::string_view label);
  bool is_shared(const Tensor& values) const;

  /// Starts to sum values of any type but uint8, in place. An average is left as the sum.
  Ticket start_allreduce(const Tensor& values, AllreduceAlgorithm algorithm, std::string_view label,
                         Reduction reduction = Reduction::sum);
  // These two work in place on one block for each rank. Rank r's has the elements from offsets[r]
  // to offsets[r + 1], which must last until the end. Without offsets the blocks are as even as can
  // be, the longer ones first.

  /// Each rank gets the sum of its block; its other blocks are left with arbitrary values.
  /// Algorithms other than the ring and shared memory do a whole all-reduce.
  Ticket start_reduce_scatter(const Tensor& values, AllreduceAlgorithm algorithm,
                              std::string_view label, std::span<const int64_t> offsets = {},
                              Reduction reduction = Reduction::sum);
  /// Each rank gets the others' blocks: round the ring, unless they lie in a shared buffer.
  Ticket start_allgather(const Tensor& values, std::string_view label,
                         std::span<const int64_t> offsets = {});
  /// Leaves out a rank's block for itself. `results` must last until the end.
  Ticket start_alltoall(const Tensor& values, std::span<const int64_t> offsets,
                        const Blocks& results, std::string_view label);
  Ticket start_broadcast(const Tensor& values, int root, std::string_view label);
  /// Moves nothing, and checks that all ranks give the same label.
  Ticket start_comparison(std::string_view label);

  /// Advances what was started without blocking. Cheap enough to call after every op.
  void poll();
  bool finished(Ticket ticket) const;
  void wait(Ticket ticket);
  /// Waits, under the same watchdog, for something else that depends on the other ranks, such as a
  /// GPU event behind an NCCL all-reduce. `done` must not block.
  void wait_until(const std::function<bool()>& done, std::string_view label);

  /// Runs `work`, which makes no collective call, on every rank. If it throws on any, all throw
  /// one SharedError, which names the rank and host unless all ranks failed alike.
  void together(std::string_view label, const std::function<void()>& work);

  /// Null for none. Call it while no collective is under way.
  void set_observer(CollectiveObserver* observer);

  double stall_timeout() const;
  /// Added to a stall's report: where the last checkpoint is, for one.
  void set_stall_advice(std::string advice);
  /// HOROVOD_FUSION_THRESHOLD
  std::optional<int64_t> fusion_threshold() const;

  /// The bytes of data in this rank's messages, but for those inside MPI's own all-reduce.
  int64_t bytes_sent() const;

  /// Waits until every rank has made its last call. run_in_world() calls this and abort().
  void finish();
  /// For an owner that cannot call finish(): the destructor will, unless this rank is failing.
  void finish_when_dropped();
  /// False once the program has ended MPI, after which no collective is possible.
  bool is_connected() const;
  /// Ends all ranks. Of several that do so at once, only one prints its message.
  [[noreturn]] void abort(const std::string& message, ExitCode code);

 private:
  class State;

  Carrier carrier_for(const ConstBuffer& buffer, std::string_view name);
  std::vector<int64_t> gather_lengths(int64_t own, std::string_view label);

  std::unique_ptr<State> state_;
  std::unique_ptr<GpuLink> gpu_;  ///< Made by the first call on a GPU's buffers
};

}  // namespace ringtrain
