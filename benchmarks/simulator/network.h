#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace ringtrain::simulator {

/// A fat tree of two levels. All its links are full duplex and have the same bandwidth.
struct FatTree {
  int nodes = 1;
  int nodes_per_switch = 1;
  int uplinks = 1;       ///< From each leaf switch, one to each spine switch
  double bandwidth = 0;  ///< In bytes per second
};

/// The simulated clock, and links whose bandwidth the transfers share. A process can have only one.
class Network {
 public:
  using Callback = std::function<void()>;

  explicit Network(const FatTree& tree);
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  ~Network();

  /// In seconds.
  static double now();
  void after(double seconds, Callback callback);
  /// Calls `callback` when the last byte has left node `from`. The caller adds the latency.
  void transfer(int from, int to, int64_t bytes, Callback callback);
  /// Returns when no callback is left.
  void run();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ringtrain::simulator
