#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ringtrain/core/error.h"
#include "ringtrain/device/tensor.h"
#include "ringtrain/job/launcher.h"

namespace ringtrain {

/// The hosts and nodes of all ranks, and the position of this rank.
struct Placement {
  int rank = 0;
  int local_rank = 0;
  int local_size = 1;
  std::vector<std::string> hosts;  ///< By rank
  /// Each rank's node, counted from 0. The ranks of a node can share memory.
  std::vector<int> nodes;
  /// After a split, each rank's number in the whole job, which is the one that messages give.
  std::vector<int> job_ranks{};

  int size() const { return static_cast<int>(hosts.size()); }
  int job_rank(int which) const { return job_ranks.empty() ? which : job_ranks[which]; }
  /// "rank 3 (gpu07)"
  std::string describe(int which) const { return describe_rank(job_rank(which), hosts[which]); }
};

/// This many collectives can be in flight at once, each in its own channel.
inline constexpr int channel_count = 4;

/// Messages on one route arrive in the order in which they were sent.
struct Route {
  enum class Kind : uint8_t { signature, data, point_to_point };

  /// Only MPI's transport can receive from this peer.
  static constexpr int any_peer = -1;
  static constexpr int tag_count = 8192;

  int peer = 0;
  int channel = 0;
  Kind kind = Kind::data;
  int tag = 0;

  auto operator<=>(const Route&) const = default;
};

/// A short message outside the collectives. It is delivered even when they are stuck.
struct ControlMessage {
  enum class Kind : uint8_t {
    liveness_check,  ///< Asks every rank what it is doing
    waiting,         ///< Answers that the sender is waiting for `text`
    working,         ///< Answers that the sender is busy with its own work
    aborting,        ///< Announces that the sender will report an error and end the job
  };

  int peer = 0;
  Kind kind = Kind::liveness_check;
  std::string text;
};

/// Moves bytes between ranks. Calls do not wait for other ranks unless they say so. Only one thread
/// may use a Transport.
class Transport {
 public:
  /// Identifies a transfer until test() reports it complete. Its memory is in use until then.
  using Request = int;

  /// MPI counts in ints, so callers must split larger messages.
  static constexpr size_t max_message_bytes = size_t{1} << 30;
  static constexpr int64_t page_bytes = 4096;

  struct Shared {
    std::byte* memory = nullptr;
    std::string obstacle;  ///< The reason, if `memory` is null
  };

  virtual ~Transport() = default;

  virtual const Placement& placement() const = 0;

  /// May not complete until the peer has received it.
  virtual Request send(Route to, std::span<const std::byte> bytes) = 0;
  /// The message may be shorter than `bytes`, but not longer.
  virtual Request receive(Route from, std::span<std::byte> bytes) = 0;
  virtual bool test(Request request) = 0;
  /// Tests `request` and clears it if it is complete. Returns true only in the call that clears it.
  bool settle(std::optional<Request>& request) {
    if (!request || !test(*request)) return false;
    request.reset();
    return true;
  }

  /// Whether the library underneath has an all-reduce of its own, for allreduce() to start.
  virtual bool has_allreduce() const { return false; }
  virtual Request allreduce(int /*channel*/, const Tensor& /*values*/) {
    fail("this transport has no all-reduce");
  }

  /// Allocates zeroed, page-aligned memory that all ranks of this node can access while the
  /// transport lives. Either every node gets its memory or none does. This call waits for every
  /// rank.
  virtual Shared share(size_t bytes) = 0;

  /// See Communicator::split(). This call waits for every rank.
  virtual std::unique_ptr<Transport> split(int group) = 0;
  /// Connects the given ranks in that order, and waits for them. The other ranks do not take part.
  virtual std::unique_ptr<Transport> subgroup(std::span<const int> /*ranks*/) {
    fail("this transport has no subgroups");
  }
  virtual bool is_connected() const { return true; }

  /// Sends a control message, even if the peer will never receive it.
  virtual void send_control(const ControlMessage& message) = 0;
  /// Returns a control message that has arrived, with its sender as `peer`.
  virtual std::optional<ControlMessage> receive_control() = 0;

  /// For a transport whose end_job() throws: throws again if any rank has ended the job.
  virtual void throw_if_job_ended() const {}
  /// Shows `message` to the user and ends every rank.
  [[noreturn]] virtual void end_job(const std::string& message, ExitCode code) = 0;
  /// An end_job() that kills the process first gives its message to this function, if there is one.
  std::function<void(const std::string& message)> abort_observer;
};

/// Gives a Request to each of a transport's own records, and reuses the numbers.
template <class Record>
class RequestTable {
 public:
  Transport::Request add(const Record& record) {
    if (vacant_.empty()) {
      records_.push_back(record);
      vacant_.reserve(records_.capacity());
      return static_cast<Transport::Request>(records_.size() - 1);
    }
    const Transport::Request request = vacant_.back();
    vacant_.pop_back();
    records_[request] = record;
    return request;
  }

  Record& operator[](Transport::Request request) { return records_[request]; }
  void remove(Transport::Request request) { vacant_.push_back(request); }

 private:
  std::vector<Record> records_;
  std::vector<Transport::Request> vacant_;
};

}  // namespace ringtrain
