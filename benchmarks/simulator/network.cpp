#include "network.h"

#include <map>
#include <simgrid/kernel/Timer.hpp>
#include <simgrid/s4u/Comm.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>
#include <simgrid/s4u/NetZone.hpp>
#include <unordered_map>

namespace ringtrain::simulator {

namespace s4u = simgrid::s4u;

struct Network::State {
  struct Transfer {
    s4u::CommPtr comm;
    Callback callback;
  };

  s4u::Engine engine{"simulator"};
  std::vector<s4u::Host*> hosts;
  std::unordered_map<const s4u::Activity*, Transfer> transfers;
  /// Ranks mostly move in lockstep, so many callbacks share one of SimGrid's timers.
  std::map<double, std::vector<Callback>> due;
};

Network::Network(const FatTree& tree) : state_(std::make_unique<State>()) {
  xbt_log_control_set("root.thresh:warning");
  // SimGrid's default model imitates TCP in a wide-area network. This is plain max-min fairness.
  for (const char* setting : {"network/model:CM02", "network/TCP-gamma:0", "network/crosstraffic:0",
                              "surf/precision:1e-13"}) {
    s4u::Engine::set_config(setting);
  }
  const auto add_node = [&](s4u::NetZone* zone, const auto& /*coordinates*/, unsigned long id) {
    s4u::Host* host = zone->create_host("node" + std::to_string(id), /*speed=*/1)->seal();
    state_->hosts.push_back(host);
    return std::pair<simgrid::kernel::routing::NetPoint*, simgrid::kernel::routing::NetPoint*>(
        host->get_netpoint(), nullptr);
  };
  const auto per_switch = static_cast<unsigned>(tree.nodes_per_switch);
  const unsigned switches = (tree.nodes + per_switch - 1) / per_switch;
  const s4u::FatTreeParams levels(2, {per_switch, switches},
                                  {1, static_cast<unsigned>(tree.uplinks)}, {1, 1});
  s4u::create_fatTree_zone("cluster", nullptr, levels, s4u::ClusterCallbacks(add_node),
                           tree.bandwidth, /*latency=*/0, s4u::Link::SharingPolicy::SPLITDUPLEX)
      ->seal();
  state_->engine.seal_platform();

  // SimGrid still uses the activity after this signal, so a timer releases it.
  s4u::Activity::on_completion_cb([this](const s4u::Activity& activity) {
    after(0, [this, key = &activity] { state_->transfers.extract(key).mapped().callback(); });
  });
}

Network::~Network() = default;

double Network::now() { return s4u::Engine::get_clock(); }

void Network::after(double seconds, Callback callback) {
  const double time = now() + seconds;
  std::vector<Callback>& callbacks = state_->due[time];
  callbacks.push_back(std::move(callback));
  if (callbacks.size() > 1) return;
  simgrid::kernel::timer::Timer::set(time, [this, time] {
    const auto entry = state_->due.extract(time);
    for (const Callback& call : entry.mapped()) call();
  });
}

void Network::transfer(int from, int to, int64_t bytes, Callback callback) {
  if (bytes == 0) return after(0, std::move(callback));
  const s4u::CommPtr comm = s4u::Comm::sendto_async(state_->hosts[from], state_->hosts[to], bytes);
  state_->transfers[comm.get()] = {comm, std::move(callback)};
}

void Network::run() { state_->engine.run(); }

}  // namespace ringtrain::simulator
