#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ringtrain/core/error.h"
#include "ringtrain/device/tensor.h"
#include "ringtrain/job/launcher.h"

namespace ringtrain {

/// Where the ranks are, as one of them sees it.
struct Placement {
  int rank = 0;
  int local_rank = 0;
  int local_size = 1;
  std::vector<std::string> hosts;  ///< By rank
  std::vector<int> nodes;          ///< By rank, counted from 0. A node's ranks can share memory.

  int size() const { return static_cast<int>(hosts.size()); }
  /// "rank 3 (gpu07)"
  std::string describe(int which) const { return describe_rank(which, hosts[which]); }
};

/// This many collectives can be under way at once, each in a lane of its own.
inline constexpr int lane_count = 4;

/// Messages on one route arrive in the order in which they were sent.
struct Route {
  enum class Kind : uint8_t { signature, data };

  int peer = 0;
  int lane = 0;
  Kind kind = Kind::data;

  auto operator<=>(const Route&) const = default;
};

/// A short message outside the collectives, which gets through when they are stuck.
struct Note {
  enum class Kind : uint8_t {
    roll_call,  ///< "Are you there?"
    waiting,    ///< "Yes, and I wait for `text`."
    working,    ///< "Yes, and I am getting on with work of my own."
    failing,    ///< "I am about to report an error and end the job."
  };

  int peer = 0;
  Kind kind = Kind::roll_call;
  std::string text;
};

/// Moves bytes between ranks. No call waits for another rank. One thread uses it.
class Transport {
 public:
  /// Stands for a transfer until test() has found it complete. Its memory is in use until then.
  using Request = int;

  /// MPI counts in ints, so callers split what is larger.
  static constexpr size_t max_message_bytes = size_t{1} << 30;
  static constexpr int64_t page_bytes = 4096;

  struct Shared {
    std::byte* memory = nullptr;
    std::string obstacle;  ///< Why there is none
  };

  virtual ~Transport() = default;

  virtual const Placement& placement() const = 0;

  /// May not complete until the peer has received it.
  virtual Request send(Route to, std::span<const std::byte> bytes) = 0;
  /// The message may be shorter, but not longer.
  virtual Request receive(Route from, std::span<std::byte> bytes) = 0;
  virtual bool test(Request request) = 0;
  /// Completes `request` if it can, and says whether it just did.
  bool settle(std::optional<Request>& request) {
    if (!request || !test(*request)) return false;
    request.reset();
    return true;
  }

  /// Whether the library underneath has an all-reduce of its own, for allreduce() to start.
  virtual bool has_allreduce() const { return false; }
  virtual Request allreduce(int /*lane*/, const Tensor& /*values*/) {
    fail("this transport has no all-reduce");
  }

  /// Zeros that all ranks of this node reach, for as long as the transport lives; they begin on a
  /// page. Every node gets its memory or none does. Unlike most calls, it waits for every rank.
  virtual Shared share(size_t bytes) = 0;

  /// See Communicator::split(). It too waits for every rank.
  virtual std::unique_ptr<Transport> split(int group) = 0;
  virtual bool is_connected() const { return true; }

  /// Sends a note, whether or not its peer will ever take it.
  virtual void post(const Note& note) = 0;
  /// A note that has come, with its sender as `peer`.
  virtual std::optional<Note> collect() = 0;

  /// Hands `message` to the user and ends every rank.
  [[noreturn]] virtual void end_job(const std::string& message, ExitCode code) = 0;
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
