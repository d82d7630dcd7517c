#include "rank.h"

namespace ringtrain::simulator {

void Rank::resume() {
  while (!is_busy_ && !end_) {
    if (advance_channels()) continue;
    if (actions_taken_ == job_.actions.size()) {
      if (finished_ == std::ssize(calls_)) end_ = Network::now();
      return;
    }
    const Action& action = job_.actions[actions_taken_++];
    if (const auto* compute = std::get_if<Compute>(&action)) {
      work(compute->seconds);
    } else {
      calls_.push_back(&std::get<Call>(action));
    }
  }
}

bool Rank::advance_channels() {
  const int64_t end = std::min(std::ssize(calls_), finished_ + channel_count);
  for (int64_t ticket = finished_; ticket < end; ++ticket) {
    Channel& channel = channels_[ticket % channel_count];
    if (ticket == started_) {
      ++started_;
      channel = {.stage = Stage::arriving};
      channel.shares = planner_.plan(*calls_[ticket], channel.plan);
      if (channel.plan.allreduce) job_.algorithms.insert(*channel.plan.allreduce);
      count_in(job_.progress[{ticket, node()}].arrived);
    }
    if (advance(channel, ticket)) return true;
  }
  if (finished_ == end || channels_[finished_ % channel_count].stage != Stage::done) return false;
  ++finished_;
  return true;
}

bool Rank::advance(Channel& channel, int64_t ticket) {
  const auto progress = [&]() -> Job::NodeProgress& { return job_.progress[{ticket, node()}]; };
  const Operation operation = calls_[ticket]->operation;
  const int local_size = placement().local_size;
  switch (channel.stage) {
    case Stage::arriving:
      if (progress().arrived < local_size) return false;
      break;
    case Stage::collecting:
      if (operation != Operation::allgather) work_on_parts(channel, local_size);
      break;
    case Stage::messages:
      if (advance_messages(channel, ticket)) return true;
      if (channel.sends_completed < std::ssize(channel.plan.schedule.sends) ||
          channel.receives_completed < std::ssize(channel.plan.schedule.receives)) {
        return false;
      }
      if (operation != Operation::reduce_scatter) work_on_parts(channel, local_size - 1);
      break;
    case Stage::distributing:
      count_in(progress().finished);
      break;
    case Stage::leaving:
      if (channel.shares && progress().finished < local_size) return false;
      break;
    case Stage::done:
      return false;
  }
  channel.stage = static_cast<Stage>(static_cast<int>(channel.stage) + 1);
  return true;
}

bool Rank::advance_messages(Channel& channel, int64_t ticket) {
  const auto& [sends, receives] = channel.plan.schedule;
  for (; channel.sends_started < std::ssize(sends); ++channel.sends_started) {
    const MessageSchedule::Message& send = sends[channel.sends_started];
    if (channel.sends_started - channel.sends_completed == max_segments_in_flight) break;
    if (send.after > channel.receives_completed) break;
    outbox_.push_back({ticket, send.peer, send.extent.bytes});
    if (outbox_.size() == 1) transmit_oldest();
  }

  if (channel.receives_completed == std::ssize(receives)) return false;
  const MessageSchedule::Message& receive = receives[channel.receives_completed];
  const auto waiting = inbox_.find({ticket, receive.peer});
  if (waiting == inbox_.end() || receive.after > channel.sends_completed) return false;
  if (--waiting->second == 0) inbox_.erase(waiting);
  ++channel.receives_completed;
  if (receive.add) work(static_cast<double>(receive.extent.bytes) / job_.memory_bandwidth);
  return true;
}

void Rank::transmit_oldest() {
  const auto sent = [this] {
    const Send send = outbox_.front();
    outbox_.pop_front();
    const double latency = placement().nodes[send.peer] == node() ? 0 : job_.latency;
    job_.network.after(latency, [this, send] {
      Rank& receiver = job_.ranks[send.peer];
      ++receiver.inbox_[{send.ticket, placement().rank}];
      receiver.resume();
    });
    ++channels_[send.ticket % channel_count].sends_completed;
    if (!outbox_.empty()) transmit_oldest();
    resume();
  };
  const Send& send = outbox_.front();
  const int destination = placement().nodes[send.peer];
  if (destination == node()) {
    job_.network.after(static_cast<double>(send.bytes) / job_.memory_bandwidth, sent);
  } else {
    job_.network.transfer(node(), destination, send.bytes, sent);
  }
}

void Rank::work(double seconds) {
  if (seconds == 0) return;
  is_busy_ = true;
  job_.network.after(seconds, [this] {
    is_busy_ = false;
    resume();
  });
}

void Rank::work_on_parts(const Channel& channel, int copies) {
  if (!channel.shares) return;
  int64_t bytes = 0;
  for (const Extent& part : channel.plan.parts) bytes += part.bytes;
  work(static_cast<double>(copies * bytes) / job_.memory_bandwidth);
}

void Rank::count_in(int& count) {
  if (++count < placement().local_size) return;
  // A node's ranks are consecutive.
  const int first = placement().rank - placement().local_rank;
  for (int rank = first; rank < first + count; ++rank) {
    if (rank != placement().rank)
      job_.network.after(0, [this, rank] { job_.ranks[rank].resume(); });
  }
}

}  // namespace ringtrain::simulator
