#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "ringtrain/comm/algorithms/schedule.h"
#include "ringtrain/comm/algorithms/signature.h"

namespace ringtrain {

/// The signatures that one collective's ranks send each other.
///
/// A rank greets each rank that it has data for, with the data right behind, and takes data only
/// from ranks whose signatures equal its own. So the check costs no round trip. Short data travels
/// inside the greeting, where the check costs no message either.
///
/// A rank also greets the next in a ring, data or not: if any two ranks of that ring differ, then
/// some two neighbours do, and notice.
class Greetings {
 public:
  struct Neighbours {
    int next = 0;
    int previous = 0;
  };

  Greetings(Transport& transport, int lane) : transport_(transport), lane_(lane) {}

  /// `signature` must last until the end.
  void start(const Signature& signature, const Schedule& schedule,
             std::optional<Neighbours> neighbours);

  /// To be called before each send. Says whether `data` has left inside a greeting.
  bool greet(int peer, std::span<const std::byte> data);
  /// Unless that has happened. It must not wait for any message.
  void greet_neighbour();

  /// Says whether a greeting has come. Throws if it disagrees.
  bool check();
  bool agrees(int peer);
  /// To be called before each receive from a peer that agrees. Null unless the data has come inside
  /// its greeting.
  const std::byte* take_data(int peer);
  bool complete();

 private:
  struct Envelope {
    Signature signature;
    bool has_data;
    alignas(16) std::array<std::byte, size_t{32} << 10> data;
  };

  struct Greeting {
    int peer = 0;
    bool begun = false;
    std::optional<Transport::Request> request;  ///< While it is under way
    Envelope* envelope = nullptr;
  };

  void list_peers(std::vector<Greeting>& greetings, std::span<const Schedule::Message> messages,
                  std::optional<int> neighbour);
  bool send(int peer, std::optional<std::span<const std::byte>> data);
  static std::vector<Greeting>::iterator place_of(int peer, std::vector<Greeting>& greetings);

  Transport& transport_;
  int lane_;
  const Signature* signature_ = nullptr;
  std::optional<Neighbours> neighbours_;
  std::vector<Greeting> told_;   ///< By ascending peer
  std::vector<Greeting> heard_;  ///< The same
  std::vector<std::unique_ptr<Envelope>> envelopes_;
  size_t envelopes_used_ = 0;
};

}  // namespace ringtrain
