#include "ringtrain/comm/agreement.h"

#include <algorithm>
#include <future>

#include "ringtrain/job/launcher.h"

namespace ringtrain {

void refuse_disagreement(Communicator& communicator, const Facts& facts) {
  std::string own;
  for (const auto& [name, value] : facts) own += concat(name, '=', value, '\0');
  const std::vector<std::string> all = communicator.allgather(own, "comparing settings");
  const auto other = std::ranges::find_if(all, [&](const auto& text) { return text != all[0]; });
  if (other == all.end()) return;

  const auto rank = static_cast<int>(other - all.begin());
  const std::vector<std::string> first_facts = split(all[0], '\0');
  const std::vector<std::string> other_facts = split(*other, '\0');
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
  return communicator.allgather(answer, label)[0];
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
