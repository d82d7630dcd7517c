#include "ringtrain/comm/agreement.h"

#include <algorithm>
#include <future>

#include "ringtrain/comm/texts.h"
#include "ringtrain/job/launcher.h"

namespace ringtrain {

void refuse_disagreement(Communicator& communicator, const Facts& facts) {
  std::string own;
  for (const auto& [name, value] : facts) own += concat(name, '=', value, '\0');
  constexpr const char* label = "comparing settings";
  const std::string of_first = broadcast_text(communicator, own, 0, label);
  const auto other =
      first_text(communicator, own == of_first ? std::nullopt : std::optional(own), label);
  if (!other) return;

  const int rank = other->rank;
  const std::vector<std::string> first_facts = split(of_first, '\0');
  const std::vector<std::string> other_facts = split(other->text, '\0');
  // Each list ends with an empty string, so a difference is found before either list ends.
  const auto [first, second] = std::ranges::mismatch(first_facts, other_facts);
  throw SharedError(concat(describe_rank(0, communicator.hosts()[0]), " has ", *first, ", but ",
                           describe_rank(rank, communicator.hosts()[rank]), " has ", *second,
                           ".\nEvery rank needs the same program, flags and data."),
                    exit_bad_input);
}

std::string ask_first_rank(Communicator& communicator, const std::string& label,
                           const std::function<std::string()>& work) {
  std::string answer;
  on_first_rank(communicator, label, [&] { answer = work(); });
  return broadcast_text(communicator, std::move(answer), 0, label);
}

void keeping_alive(Communicator& communicator, const std::function<void()>& work) {
  auto done = std::async(std::launch::async, work);
  while (done.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready)
    communicator.keep_alive();
  done.get();
}

void on_first_rank(Communicator& communicator, const std::string& label,
                   const std::function<void()>& work) {
  communicator.together(label, [&] {
    if (communicator.rank() == 0) work();
  });
}

}  // namespace ringtrain
