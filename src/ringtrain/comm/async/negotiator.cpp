// A cycle of negotiation takes three small collectives, however many names and ranks there are:
//
//   1. An all-reduce elects the leader, which is the lowest rank that has collectives waiting. A
//      rank that has joined or exited comes last, because its list may lack calls that can run.
//   2. The leader broadcasts their names and descriptions.
//   3. An all-reduce counts the votes on each. A rank votes yes if it has made the same call, or if
//      it has joined and so contributes zeros.
//
// No collective can run without every rank. So a rank that has nothing waiting need not take part,
// and the others simply wait for it, under the watchdog.

#include "ringtrain/comm/async/negotiator.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "ringtrain/comm/async/host_calls.h"

namespace ringtrain {
namespace {

constexpr const char* label = "matching collectives by name";

/// A vote of `exited + r` means that rank r will never be ready. The highest vote counts.
enum Vote : uint8_t { yes, not_yet, exited };

/// What a rank that has joined needs in order to take part.
struct Terms {
  int64_t elements;
  Call::Kind kind;
  Reduction reduction;
  DType dtype;
  bool on_gpu;
  int32_t padding = 0;
};

Task find_maxima(Communicator& communicator, std::span<int64_t> values) {
  const Tensor tensor = Buffer(values).tensor();
  co_await finished(
      communicator,
      communicator.start_allreduce(tensor, AllreduceAlgorithm::automatic, label, Reduction::max));
}

}  // namespace

struct Negotiator::Proposal {
  Terms terms;
  std::string_view name;
  std::string_view description;
};

void Negotiator::check_name(const Call& call) const {
  if (!by_name_.contains(call.name)) return;
  refuse(call.name, " is already in flight. Wait for it first, or give this call another name.");
}

void Negotiator::add(const SharedRequest& request) {
  const Call& call = request->call;
  if (call.kind == Call::Kind::join || call.kind == Call::Kind::finish) {
    end();
    end_ = request;
    return since_end_.restart();
  }
  request->description = call.describe();
  since_change_.restart();
  if (waiting_.empty()) since_cycle_.restart();
  by_name_[call.name] = waiting_.insert(waiting_.end(), request);
}

bool Negotiator::wants_cycle() const {
  // In the background, collectives gather for this long, so that they can be fused.
  constexpr double cycle_seconds = 5e-3;
  if (end_) return true;
  return !waiting_.empty() && (since_cycle_.seconds() >= cycle_seconds ||
                               std::ranges::any_of(waiting_, &Request::is_awaited));
}

Task Negotiator::negotiate(std::vector<SharedRequest>& ready) {
  const int64_t rank = communicator_.rank();
  const bool exits = has_ended_with(Call::Kind::finish);
  std::string list = encode_waiting();
  // The highest bid wins. It also tells the others the length of the list.
  const int64_t ranks = communicator_.size();
  const int64_t bid = ((end_ ? ranks : 2 * ranks) - rank) << 32 | std::ssize(list);
  std::array<int64_t, 4> election{list.empty() ? 0 : bid, exits ? 0 : 1, exits ? rank : -1,
                                  is_blocked() ? 0 : 1};
  co_await find_maxima(communicator_, election);
  const int64_t winner = election[0];
  const bool all_exit = election[1] == 0;
  const auto exiting_rank = static_cast<int>(election[2]);

  if (all_exit) {
    // Nobody waits for these any more.
    for (const SharedRequest& request : waiting_) request->host_done = request->gpu_done = true;
    waiting_.clear();
    by_name_.clear();
    end();
  } else if (winner != 0) {
    const auto leader = static_cast<int>((2 * ranks - (winner >> 32)) % ranks);
    list.resize(winner & UINT32_MAX);
    const Tensor bytes = Tensor::borrow(list.data(), DType::uint8, {std::ssize(list)});
    co_await finished(communicator_, communicator_.start_broadcast(bytes, leader, label));
    co_await vote(list, leader, /*all_are_blocked=*/election[3] == 0, ready);
  } else if (exiting_rank < 0) {
    co_await end_join();
  } else if (has_ended_with(Call::Kind::join)) {
    fail_on_exit_of(exiting_rank, end_->call);
  }
  since_cycle_.restart();
}

Task Negotiator::vote(const std::string& list, int leader, bool all_are_blocked,
                      std::vector<SharedRequest>& ready) {
  std::vector<SharedRequest> answers;
  std::vector<int64_t> votes;
  const int64_t no = has_ended_with(Call::Kind::finish) ? exited + communicator_.rank() : not_yet;
  const std::vector<Proposal> proposals = decode(list);
  for (const Proposal& proposal : proposals) {
    answers.push_back(answer(proposal, leader));
    votes.push_back(answers.back() ? int64_t{yes} : no);
  }
  co_await find_maxima(communicator_, votes);
  for (size_t at = 0; at < votes.size(); ++at) {
    const SharedRequest& request = answers[at];
    if (votes[at] >= exited && request && request->is_awaited()) {
      fail_on_exit_of(static_cast<int>(votes[at] - exited), request->call);
    }
    if (votes[at] != yes) continue;
    ready.push_back(request);
    if (const auto own = by_name_.extract(request->call.name)) waiting_.erase(own.mapped());
    since_change_.restart();
  }
  const auto missing = std::ranges::find(answers, nullptr);
  if (all_are_blocked && ready.empty() && missing != answers.end()) {
    fail_on_deadlock(proposals[missing - answers.begin()], leader);
  }
}

// The rank that joined last has waited for the shortest time.
Task Negotiator::end_join() {
  constexpr int64_t rank_count = 1 << 20;
  constexpr int64_t max_microseconds = int64_t{1} << 42;
  const auto waited = static_cast<int64_t>(1e6 * since_end_.seconds());
  std::array<int64_t, 1> latest{(max_microseconds - waited) * rank_count + communicator_.rank()};
  co_await find_maxima(communicator_, latest);
  if (!has_ended_with(Call::Kind::join)) co_return;
  end_->result = static_cast<int>(latest[0] % rank_count);
  end();
}

void Negotiator::end() {
  if (end_) std::exchange(end_, nullptr)->host_done = true;
}

std::string Negotiator::encode_waiting() const {
  std::string text;
  for (const SharedRequest& request : waiting_) {
    const Call& call = request->call;
    const Terms terms{call.output.elements(), call.kind, call.reduction, call.output.dtype(),
                      call.on_gpu()};
    text.append(reinterpret_cast<const char*>(&terms), sizeof terms);
    text.append(call.name).append(1, '\0').append(request->description).append(1, '\0');
  }
  return text;
}

auto Negotiator::decode(std::string_view text) -> std::vector<Proposal> {
  std::vector<Proposal> proposals;
  while (!text.empty()) {
    Proposal& proposal = proposals.emplace_back();
    std::memcpy(&proposal.terms, text.data(), sizeof(Terms));
    text.remove_prefix(sizeof(Terms));
    for (std::string_view* field : {&proposal.name, &proposal.description}) {
      *field = text.substr(0, text.find('\0'));
      text.remove_prefix(field->size() + 1);
    }
  }
  return proposals;
}

SharedRequest Negotiator::answer(const Proposal& proposal, int leader) const {
  const auto found = by_name_.find(proposal.name);
  if (found == by_name_.end()) {
    return has_ended_with(Call::Kind::join) ? zeros_for(proposal, leader) : nullptr;
  }
  const SharedRequest& own = *found->second;
  if (own->description == proposal.description) return own;
  fail("the ranks disagree about ", proposal.name, ".\n", describe(leader), " is at ",
       proposal.description, ".\n", describe(communicator_.rank()), " is at ", own->description,
       ".\nCalls with the same name must have the same operation, data type and shape.");
}

SharedRequest Negotiator::zeros_for(const Proposal& proposal, int leader) const {
  const auto [elements, kind, reduction, dtype, on_gpu, padding] = proposal.terms;
  const auto refuse_because = [&](const char* reason) {
    fail(describe(communicator_.rank()), " has joined, but ", describe(leader), " is at ",
         proposal.name, " (", proposal.description, ").\n", reason);
  };
  if (kind != Call::Kind::allreduce && kind != Call::Kind::adasum) {
    refuse_because("A rank that has joined can take part only in all-reduces.");
  }
  if (on_gpu && end_->call.device < 0) refuse_because("Give join() this rank's GPU.");
  Call call{.kind = kind,
            .name = std::string(proposal.name),
            .output = Tensor::borrow(nullptr, dtype, {elements}),
            .reduction = reduction,
            .device = on_gpu ? end_->call.device : -1};
  if (!on_gpu) {
    // calloc() maps large blocks lazily, so a proposal that fails costs little.
    const size_t bytes = call.output.bytes();
    call.output = Tensor({std::calloc(bytes + 1, 1), std::free}, dtype, {elements});
    if (call.output.raw() == nullptr) throw std::bad_alloc();
  }
  return std::make_shared<Request>(std::move(call));
}

bool Negotiator::is_blocked() const {
  // Another thread of the program has this long to make the missing call.
  constexpr double grace_seconds = 5;
  if (communicator_.stall_timeout() == 0 || since_change_.seconds() < grace_seconds) return false;
  return end_ || std::ranges::any_of(waiting_, &Request::is_awaited);
}

void Negotiator::fail_on_deadlock(const Proposal& missing, int leader) const {
  const auto own = std::ranges::find_if(waiting_, &Request::is_awaited);
  if (own == waiting_.end()) return;
  fail("every rank is waiting, but for different collectives.\n", describe(leader), " is at ",
       missing.name, " (", missing.description, ").\n", describe(communicator_.rank()), " is at ",
       (*own)->call.name, " (", (*own)->description,
       ").\nEvery rank must make each call, and with the same name.");
}

void Negotiator::fail_on_exit_of(int rank, const Call& call) const {
  fail(describe(rank), " is at the end of its program, but ", describe(communicator_.rank()),
       " is waiting for ", call.name, " (", call.describe(),
       ").\nIf the ranks have different numbers of batches, call join() after the last one.");
}

std::string Negotiator::describe(int rank) const {
  return communicator_.transport().placement().describe(rank);
}

}  // namespace ringtrain
