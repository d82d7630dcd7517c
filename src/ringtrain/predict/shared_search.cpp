#include "ringtrain/predict/shared_search.h"

#include <algorithm>

namespace ringtrain {

Lines SharedSearch::run(std::vector<Request> requests, int64_t first_number, size_t count,
                        const Format& format) const {
  // Inputs of similar length finish at about the same step, and taking them in turn gives the
  // ranks equal work.
  std::ranges::stable_sort(requests, std::greater(),
                           [](const Request& one) { return one.tokens.size(); });
  const size_t ranks = communicator.size();
  std::vector<Request> own;
  for (size_t at = communicator.rank(); at < requests.size(); at += ranks)
    own.push_back(requests[at]);
  Lines outputs;
  for (size_t first = 0; first < own.size(); first += settings.batch_size) {
    const auto batch =
        std::span(own).subspan(first, std::min<size_t>(settings.batch_size, own.size() - first));
    for (const std::vector<Hypothesis>& found :
         search(replica, features, batch, settings, [&] { communicator.keep_alive(); })) {
      outputs.push_back(format(own[outputs.size()], found));
    }
  }

  Lines results(count);
  Lines sorted = gather_round_robin(outputs, 1, communicator);
  for (size_t at = 0; at < requests.size(); ++at) {
    results[requests[at].number - first_number] = std::move(sorted.at(at));
  }
  return results;
}

}  // namespace ringtrain
