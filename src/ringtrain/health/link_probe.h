#pragma once

#include "ringtrain/health/link_timing.h"
#include "ringtrain/parallel/direct_exchange.h"

namespace ringtrain {

/// Measures real links, by the route that gradients take.
class LinkMeter {
 public:
  /// Waits for every rank.
  LinkMeter(Backend& backend, Communicator& communicator);

  /// See LinkProbe.
  std::vector<LinkTiming> measure(const PairRound& round);

 private:
  double measure_latency(bool leads);
  double time_sending();
  void serve_sender();
  void transfer(int64_t bytes, bool sends);
  void tell(int64_t number);
  int64_t hear();

  Communicator& communicator_;
  DirectExchange exchange_;
  Tensor buffer_;
  int peer_ = 0;
  std::string label_;
};

}  // namespace ringtrain
