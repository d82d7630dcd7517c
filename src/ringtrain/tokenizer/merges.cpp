#include "ringtrain/tokenizer/merges.h"

#include <queue>

namespace ringtrain {

// The word is a linked list, and its pairs wait in a heap. So a word of a million letters, as in a
// genome, takes n log n steps.
void Merges::apply(std::vector<int32_t>& word) const {
  constexpr int32_t gone = -1;
  const auto size = static_cast<int32_t>(word.size());
  struct Links {
    int32_t previous;
    int32_t next;
  };
  std::vector<Links> links(size);
  for (int32_t at = 0; at < size; ++at) links[at] = {at - 1, at + 1};

  const auto merge_at = [&](int32_t left) -> const Merge* {
    if (left < 0 || word[left] == gone || links[left].next == size) return nullptr;
    const auto found = merges_.find(key_of(word[left], word[links[left].next]));
    return found == merges_.end() ? nullptr : &found->second;
  };
  using Candidate = std::pair<int32_t, int32_t>;  // The rank, and the place of the left token
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  const auto offer = [&](int32_t left) {
    if (const Merge* merge = merge_at(left)) candidates.emplace(merge->rank, left);
  };
  for (int32_t at = 0; at < size; ++at) offer(at);

  while (!candidates.empty()) {
    const auto [rank, left] = candidates.top();
    candidates.pop();
    const Merge* merge = merge_at(left);
    if (merge == nullptr || merge->rank != rank) continue;  // An earlier merge took one of the two.
    const int32_t right = links[left].next;
    word[left] = merge->token;
    word[right] = gone;
    links[left].next = links[right].next;
    if (links[left].next < size) links[links[left].next].previous = left;
    offer(links[left].previous);
    offer(left);
  }
  std::erase(word, gone);
}

}  // namespace ringtrain
