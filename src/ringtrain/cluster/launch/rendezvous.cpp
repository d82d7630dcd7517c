#include "ringtrain/cluster/launch/rendezvous.h"

#include <algorithm>
#include <cmath>
#include <thread>

#include "ringtrain/cluster/launch/socket.h"
#include "ringtrain/core/clock.h"
#include "ringtrain/core/environment.h"
#include "ringtrain/core/log.h"
#include "ringtrain/job/launcher.h"

namespace ringtrain {
namespace {

constexpr int lowest_port = 20000;
constexpr int port_count = 4000;
constexpr int ports_to_try = 4;
/// For an answer that a live peer gives at once. The search comes round again to one that is late.
constexpr double prompt_seconds = 2;
/// For rank 0 to make and send its replies.
constexpr double reply_seconds = 30;
constexpr std::string_view slow_task_advice = "If the tasks are only slow, raise --stall_timeout.";

std::string greeting(const RendezvousInfo& venue) {
  return concat("ringtrain-meeting-", venue.key);
}

int port_of(const RendezvousInfo& venue, int attempt) {
  return lowest_port + static_cast<int>((venue.key % port_count + attempt) % port_count);
}

std::string describe_ports(const RendezvousInfo& venue) {
  return concat("TCP ports ", port_of(venue, 0), " to ", port_of(venue, ports_to_try - 1));
}

std::string abridged(std::span<const std::string> items) {
  constexpr size_t shown = 8;
  if (items.size() <= shown) return join(items, ", ");
  return concat(join(items.first(shown), ", "), " and ", items.size() - shown, " more");
}

/// Every message but the greeting is a number (a rank or an exit code), a space and text.
struct Message {
  std::optional<int64_t> number;
  std::string text;
};

Message parse_message(std::string_view line) {
  const size_t space = line.find(' ');
  if (space == std::string_view::npos) return {};
  return {parse_integer(line.substr(0, space)), std::string(line.substr(space + 1))};
}

/// Rank 0's side.
class Chair {
 public:
  explicit Chair(const RendezvousInfo& venue)
      : venue_(venue), tasks_(venue.size), lines_(venue.size) {}

  Reply preside(const std::string& line, double seconds, const Decision& decide) {
    ExitCode code = exit_done;
    std::vector<std::string> replies(venue_.size);
    try {
      lines_[0] = line;
      if (venue_.size > 1) gather(seconds);
      replies = decide(lines_);
    } catch (const std::exception& error) {
      // Before the replies: a launcher may end this task as soon as another exits.
      print_diagnostic(error.what());
      code = exit_code_of(error);
    }
    for (int rank = 1; rank < venue_.size; ++rank) {
      tasks_[rank].send_line(concat(code, ' ', replies[rank]), reply_seconds);
    }
    return {code, replies[0]};
  }

 private:
  Socket listen() const {
    if (venue_.hosts.empty()) {
      if (Socket listener = Socket::listen_as(greeting(venue_))) return listener;
      fail("another job that the launcher gives the same identity is starting on ", host_name(),
           ". Start one after the other.");
    }
    for (int attempt = 0; attempt < ports_to_try; ++attempt) {
      if (Socket listener = Socket::listen_on(port_of(venue_, attempt))) return listener;
    }
    fail("the tasks cannot meet, because ", describe_ports(venue_), " of ", host_name(),
         " are all taken. Run the command again: each job step uses other ports.");
  }

  void gather(double seconds) {
    allow_open_sockets(venue_.size);
    const Socket listener = listen();
    const Stopwatch waited;
    for (auto absent = absent_ranks(); !absent.empty(); absent = absent_ranks()) {
      if (waited.seconds() >= seconds) {
        fail(absent.size() == 1 ? "rank " : "ranks ", abridged(absent), " of ", venue_.size,
             " did not arrive within ", duration(seconds), ".\nEvery task must run this command",
             venue_.hosts.empty() ? ""
                                  : ", and reach " + describe_ports(venue_) + " of " + host_name(),
             ". ", slow_task_advice);
      }
      std::vector<const Socket*> watched{&listener};
      for (const Socket& caller : callers_) watched.push_back(&caller);
      Socket::await_any(watched, seconds - waited.seconds());

      while (Socket caller = listener.accept()) {
        caller.send_line(greeting(venue_), prompt_seconds);
        callers_.push_back(std::move(caller));
      }
      for (Socket& caller : callers_) hear(caller);
      std::erase_if(callers_, [](const Socket& caller) { return !caller; });
    }
  }

  /// Seats a caller that has named its rank, and hangs up on one that says anything else.
  void hear(Socket& caller) {
    const auto line = caller.read_line(0);
    if (!line) return;
    Socket speaker = std::move(caller);
    auto [rank, text] = parse_message(*line);
    if (!rank || *rank < 1 || *rank >= venue_.size) return;
    if (tasks_[*rank]) fail("rank ", *rank, " arrived twice. Run this command once in each task.");
    tasks_[*rank] = std::move(speaker);
    lines_[*rank] = std::move(text);
  }

  std::vector<std::string> absent_ranks() const {
    std::vector<std::string> ranks;
    for (int rank = 1; rank < venue_.size; ++rank) {
      if (!tasks_[rank]) ranks.push_back(std::to_string(rank));
    }
    return ranks;
  }

  const RendezvousInfo& venue_;
  std::vector<Socket> callers_;
  std::vector<Socket> tasks_;
  std::vector<std::string> lines_;
};

Socket call_chair(const RendezvousInfo& venue, size_t round) {
  const auto greets = [&](Socket& peer) {
    return peer.read_line(prompt_seconds) == greeting(venue);
  };
  if (venue.hosts.empty()) {
    Socket peer = Socket::connect_to(greeting(venue));
    return greets(peer) ? std::move(peer) : Socket();
  }
  // The likely host gets every other round, and the rest take turns.
  const std::string& host = venue.hosts[round % 2 == 0 ? 0 : (round / 2 + 1) % venue.hosts.size()];
  for (int attempt = 0; attempt < ports_to_try; ++attempt) {
    Socket peer = Socket::connect_to(host, port_of(venue, attempt), prompt_seconds);
    if (greets(peer)) return peer;
  }
  return {};
}

Socket find_chair(const RendezvousInfo& venue, double seconds) {
  const Stopwatch waited;
  for (size_t round = 0; waited.seconds() < seconds; ++round) {
    if (Socket chair = call_chair(venue, round)) return chair;
    const double nap = std::clamp(waited.seconds() / 10, 0.01, 0.5);
    std::this_thread::sleep_for(std::chrono::duration<double>(nap));
  }
  fail(describe_this_process(), " did not find rank 0 within ", duration(seconds),
       ".\nEvery task must run this command",
       venue.hosts.empty() ? ""
                           : concat(", and reach ", describe_ports(venue), " of rank 0's host (",
                                    abridged(venue.hosts), "; --hosts names another)"),
       ". ", slow_task_advice);
}

Reply attend(const RendezvousInfo& venue, const std::string& line, double seconds) {
  Socket chair = find_chair(venue, seconds);
  chair.send_line(concat(venue.rank, ' ', line), reply_seconds);
  // Rank 0 began to wait before now, so it gives up first, and it knows who is missing.
  auto [code, text] = parse_message(chair.read_line(seconds + reply_seconds).value_or(""));
  if (!code || *code < exit_done || *code > exit_bad_input) {
    fail(describe_this_process(), " got no reply from rank 0, which has ended or is stopped.");
  }
  return {static_cast<ExitCode>(*code), std::move(text)};
}

}  // namespace

Reply meet(const RendezvousInfo& venue, const std::string& line, double seconds,
           const Decision& decide) {
  if (seconds <= 0) seconds = INFINITY;
  return venue.rank == 0 ? Chair(venue).preside(line, seconds, decide)
                         : attend(venue, line, seconds);
}

}  // namespace ringtrain
