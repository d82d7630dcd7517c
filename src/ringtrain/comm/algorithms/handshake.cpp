#include "ringtrain/comm/algorithms/handshake.h"

#include <algorithm>
#include <utility>

namespace ringtrain {

void Greetings::start(const Signature& signature, const Schedule& schedule,
                      std::optional<Neighbours> neighbours) {
  signature_ = &signature;
  neighbours_ = neighbours;
  envelopes_used_ = 0;
  list_peers(told_, schedule.sends, neighbours ? std::optional(neighbours->next) : std::nullopt);
  list_peers(heard_, schedule.receives,
             neighbours ? std::optional(neighbours->previous) : std::nullopt);
  for (Greeting& greeting : heard_) {
    greeting.request = transport_.receive({greeting.peer, lane_, Route::Kind::signature},
                                          std::as_writable_bytes(std::span(greeting.envelope, 1)));
  }
}

void Greetings::list_peers(std::vector<Greeting>& greetings,
                           std::span<const Schedule::Message> messages,
                           std::optional<int> neighbour) {
  const auto include = [&](int peer) {
    const auto place = place_of(peer, greetings);
    if (place != greetings.end() && place->peer == peer) return;
    if (envelopes_used_ == envelopes_.size()) {
      envelopes_.push_back(std::make_unique_for_overwrite<Envelope>());
    }
    greetings.insert(place, {.peer = peer, .envelope = envelopes_[envelopes_used_++].get()});
  };
  greetings.clear();
  if (neighbour) include(*neighbour);
  for (const Schedule::Message& message : messages) include(message.peer);
}

bool Greetings::greet(int peer, std::span<const std::byte> data) {
  const bool fits = data.size() <= sizeof(Envelope::data);
  return send(peer, fits ? std::optional(data) : std::nullopt) && fits;
}

void Greetings::greet_neighbour() {
  if (neighbours_) send(neighbours_->next, std::nullopt);
}

bool Greetings::send(int peer, std::optional<std::span<const std::byte>> data) {
  Greeting& greeting = *place_of(peer, told_);
  if (greeting.begun) return false;
  greeting.begun = true;
  Envelope& envelope = *greeting.envelope;
  envelope.signature = *signature_;
  envelope.has_data = data.has_value();
  const std::byte* end =
      data ? std::ranges::copy(*data, envelope.data.data()).out : envelope.data.data();
  greeting.request = transport_.send({peer, lane_, Route::Kind::signature},
                                     {reinterpret_cast<const std::byte*>(&envelope), end});
  return true;
}

bool Greetings::check() {
  bool moved = false;
  for (Greeting& greeting : heard_) {
    if (!transport_.settle(greeting.request)) continue;
    const Signature& theirs = greeting.envelope->signature;
    if (theirs.terms != signature_->terms) {
      fail_on_mismatch(transport_.placement(), *signature_, greeting.peer, theirs);
    }
    moved = true;
  }
  return moved;
}

bool Greetings::agrees(int peer) { return !place_of(peer, heard_)->request; }

const std::byte* Greetings::take_data(int peer) {
  Envelope& envelope = *place_of(peer, heard_)->envelope;
  return std::exchange(envelope.has_data, false) ? envelope.data.data() : nullptr;
}

bool Greetings::complete() {
  for (Greeting& greeting : told_) transport_.settle(greeting.request);
  const auto under_way = [](const Greeting& greeting) { return greeting.request.has_value(); };
  return std::ranges::none_of(told_, under_way) && std::ranges::none_of(heard_, under_way);
}

std::vector<Greetings::Greeting>::iterator Greetings::place_of(int peer,
                                                               std::vector<Greeting>& greetings) {
  return std::ranges::lower_bound(greetings, peer, {}, &Greeting::peer);
}

}  // namespace ringtrain
