#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "ringtrain/comm/algorithms/handshake.h"
#include "ringtrain/comm/algorithms/node_stage.h"
#include "ringtrain/comm/algorithms/plan.h"
#include "ringtrain/comm/algorithms/staging.h"

namespace ringtrain {

/// Executes one collective at a time, as a state machine that never blocks. It reuses its memory
/// from one collective to the next.
class Channel {
 public:
  /// Either every rank of the job has a mailbox, or none has.
  Channel(Transport& transport, const Topology& topology, std::optional<Mailbox> mailbox, int index,
          Staging* staging);

  void start(const Collective& collective);
  /// Does all the work that is possible without waiting, and returns whether there was any. Throws
  /// if the ranks disagree.
  bool advance();
  bool done() const { return stage_ == Stage::done; }
  int64_t bytes_sent() const { return bytes_sent_; }

 private:
  enum class Stage : uint8_t { collecting, staging, messages, library, distributing, done };

  static constexpr int64_t window = max_segments_in_flight;

  /// The progress through a schedule's list of sends or of receives.
  struct Cursor {
    int64_t started = 0;
    int64_t completed = 0;
    /// An entry is empty if its message travels with the handshake or has arrived.
    std::array<std::optional<Transport::Request>, window> requests{};

    /// The list's next message, or null if there is none or the window is full.
    const MessageSchedule::Message* next(std::span<const MessageSchedule::Message> list) const;
    void push(std::optional<Transport::Request> request) { requests[started++ % window] = request; }
    bool oldest_has_arrived(Transport& transport);
  };

  std::optional<Handshake::Neighbours> neighbours() const;
  void reserve_scratch();

  /// Returns whether the stage is complete, and sets `moved` if it made progress.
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
  Staging* staging_;
  Staging::Turn turn_;
  Stage stage_ = Stage::done;
  int64_t bytes_sent_ = 0;

  Collective collective_;
  Plan plan_;
  std::optional<NodeStage> node_;
  Handshake handshake_;
  Cursor sends_;
  Cursor receives_;
  /// The address of the data of each receive in flight. It is null if the data arrives directly in
  /// the results.
  std::array<const std::byte*, window> received_{};
  std::vector<std::byte> scratch_;
  int64_t slot_bytes_ = 0;
  std::optional<Transport::Request> library_request_;
};

}  // namespace ringtrain
