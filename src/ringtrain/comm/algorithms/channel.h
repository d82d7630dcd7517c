#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "ringtrain/comm/algorithms/handshake.h"
#include "ringtrain/comm/algorithms/node_stage.h"
#include "ringtrain/comm/algorithms/plan.h"

namespace ringtrain {

/// Carries out one collective at a time, as a state machine that never blocks. It keeps its memory
/// from one to the next.
class Lane {
 public:
  /// Either every rank of the job has a board, or none has.
  Lane(Transport& transport, const Topology& topology, std::optional<Board> board, int index);

  void start(const Collective& collective);
  /// Does all that can be done now, and says whether that was anything. Throws if ranks disagree.
  bool advance();
  bool done() const { return stage_ == Stage::done; }
  int64_t bytes_sent() const { return bytes_sent_; }

 private:
  enum class Stage : uint8_t { collecting, messages, library, distributing, done };

  /// MPI moves data only inside its calls, which may be milliseconds apart during a backward pass.
  /// With this many segments (4 MiB) under way, one poll can take a bucket through a whole step.
  static constexpr int64_t window = 64;

  /// How far one of the schedule's lists has come.
  struct Cursor {
    int64_t started = 0;
    int64_t completed = 0;
    /// Nothing for a message that travels inside a greeting, or has arrived.
    std::array<std::optional<Transport::Request>, window> requests{};

    /// The list's next message, if there is room for it.
    const Schedule::Message* next(std::span<const Schedule::Message> list) const;
    void push(std::optional<Transport::Request> request) { requests[started++ % window] = request; }
    bool oldest_has_arrived(Transport& transport);
  };

  std::optional<Greetings::Neighbours> neighbours() const;
  void reserve_scratch();

  /// Says whether the stage is complete, and sets `moved` if it got anywhere.
  bool advance_stage(bool& moved);
  bool advance_messages();
  bool start_receives();
  bool complete_receive();
  bool advance_sends();
  bool advance_library();

  const Tensor& results() const;

  Transport& transport_;
  const Topology& topology_;
  int index_;
  Stage stage_ = Stage::done;
  int64_t bytes_sent_ = 0;

  Collective collective_;
  Plan plan_;
  std::optional<NodeStage> node_;
  Greetings greetings_;
  Cursor sends_;
  Cursor receives_;
  /// Where the receives under way lie, unless that is their place in the values.
  std::array<const std::byte*, window> received_{};
  std::vector<std::byte> scratch_;
  int64_t slot_bytes_ = 0;
  std::optional<Transport::Request> library_request_;
};

}  // namespace ringtrain
