#include "ringtrain/predict/lines.h"

#include <algorithm>

namespace ringtrain {

std::string pack_lines(const Lines& lines) { return lines.empty() ? "" : join(lines, "\n") + '\n'; }

Lines unpack_lines(const std::string& text) {
  Lines lines = split(text, '\n');
  lines.resize(std::ranges::count(text, '\n'));
  return lines;
}

Lines gather_round_robin(const Lines& own, size_t block_size, Communicator& communicator) {
  std::vector<Lines> by_rank;
  size_t count = 0;
  for (const std::string& text : communicator.allgather(pack_lines(own), "gathering the output")) {
    count += by_rank.emplace_back(unpack_lines(text)).size();
  }
  Lines all(count);
  for (size_t index = 0; index < count; ++index) {
    const size_t block = index / block_size;
    const size_t within_rank = block / by_rank.size() * block_size + index % block_size;
    all[index] = std::move(by_rank[block % by_rank.size()].at(within_rank));
  }
  return all;
}

}  // namespace ringtrain
