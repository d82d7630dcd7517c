#pragma once

#include <deque>
#include <map>
#include <set>
#include <variant>

#include "network.h"
#include "planner.h"

namespace ringtrain::simulator {

struct Compute {
  double seconds = 0;
};

/// A rank takes its actions in order, polls after each, and finally waits for its collectives.
using Action = std::variant<Compute, Call>;

struct Job;

/// Executes a rank's plans by the rules of Channel and NodeStage, in simulated time and without
/// data. The rank does one thing at a time: it computes, sums or copies. Only the messages that it
/// has already started move meanwhile.
class Rank {
 public:
  Rank(Job& job, Placement placement) : job_(job), planner_(std::move(placement)) {}

  /// Does all that is possible at the present time.
  void resume();
  /// Absent until the rank has finished.
  std::optional<double> end() const { return end_; }

 private:
  enum class Stage : uint8_t { arriving, collecting, messages, distributing, leaving, done };

  struct Channel {
    Plan plan;
    bool shares = false;
    Stage stage = Stage::done;
    int64_t sends_started = 0;
    int64_t sends_completed = 0;
    int64_t receives_completed = 0;
  };

  struct Send {
    int64_t ticket = 0;
    int peer = 0;
    int64_t bytes = 0;
  };

  const Placement& placement() const { return planner_.placement(); }
  int node() const { return placement().nodes[placement().rank]; }

  bool advance_channels();
  /// These two return whether the channel made progress.
  bool advance(Channel& channel, int64_t ticket);
  bool advance_messages(Channel& channel, int64_t ticket);
  void transmit_oldest();
  void work(double seconds);
  void work_on_parts(const Channel& channel, int copies);
  /// Adds this rank to one of its node's counts, and wakes the others if it is the last.
  void count_in(int& count);

  Job& job_;
  Planner planner_;
  size_t actions_taken_ = 0;
  bool is_busy_ = false;
  std::optional<double> end_;

  std::vector<const Call*> calls_;  ///< By ticket
  int64_t started_ = 0;
  int64_t finished_ = 0;
  std::array<Channel, channel_count> channels_;
  /// Messages leave one after the other, as in an adapter's queue. If they shared the link, a whole
  /// window would arrive at once, and there would be no pipelining.
  std::deque<Send> outbox_;
  /// The messages that have arrived and wait to be received, by ticket and sender.
  std::map<std::pair<int64_t, int>, int64_t> inbox_;
};

/// What the ranks share.
struct Job {
  struct NodeProgress {
    int arrived = 0;
    int finished = 0;
  };

  Network& network;
  double latency = 0;           ///< Between nodes, in seconds
  double memory_bandwidth = 0;  ///< The bytes that one rank sums or copies per second
  std::vector<Action> actions;

  std::deque<Rank> ranks;
  std::map<std::pair<int64_t, int>, NodeProgress> progress;  ///< By ticket and node
  std::set<AllreduceAlgorithm> algorithms;                   ///< Those that were planned
};

}  // namespace ringtrain::simulator
