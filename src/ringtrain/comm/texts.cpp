#include "ringtrain/comm/texts.h"

#include <algorithm>
#include <numeric>

#include "ringtrain/comm/algorithms/schedule.h"

namespace ringtrain {
namespace {

Tensor bytes_of(std::string& text) {
  return Tensor::borrow(text.data(), DType::uint8, {std::ssize(text)});
}

/// Sends `texts` to rank `to`, and returns the `count` texts that rank `from` sends meanwhile.
std::vector<std::string> exchange_texts(Communicator& communicator,
                                        std::span<const std::string> texts, int to, int count,
                                        int from, std::string_view label) {
  std::vector<int64_t> lengths;
  for (const std::string& text : texts) lengths.push_back(std::ssize(text));
  std::vector<int64_t> their_lengths(count);
  communicator.sendrecv(Buffer(lengths).tensor(), to, Buffer(their_lengths).tensor(), from, label);

  std::string sent = join(texts, "");
  std::string received(std::reduce(their_lengths.begin(), their_lengths.end()), '\0');
  communicator.sendrecv(bytes_of(sent), to, bytes_of(received), from, label);

  std::vector<std::string> theirs;
  size_t offset = 0;
  for (const int64_t length : their_lengths) {
    theirs.push_back(received.substr(offset, length));
    offset += length;
  }
  return theirs;
}

}  // namespace

std::string broadcast_text(Communicator& communicator, std::string text, int root,
                           std::string_view label) {
  int64_t length = std::ssize(text);
  communicator.broadcast(Buffer(&length, 1), root, label);
  text.resize(length);
  if (length > 0) communicator.broadcast(bytes_of(text), root, label);
  return text;
}

std::optional<RankText> first_text(Communicator& communicator,
                                   const std::optional<std::string>& own, std::string_view label) {
  int32_t first = own ? communicator.rank() : communicator.size();
  communicator.allreduce(Buffer(&first, 1), Reduction::min, label);
  if (first == communicator.size()) return std::nullopt;
  return RankText{first, broadcast_text(communicator, own.value_or(""), first, label)};
}

// The texts go up a binomial tree: a rank collects those of the next 1, 2, 4, ... ranks.
std::vector<std::string> gather_texts(Communicator& communicator, std::string own,
                                      std::string_view label) {
  communicator.barrier(label);  // Unlike sendrecv(), it checks that the ranks make the same call.
  const int rank = communicator.rank();
  std::vector<std::string> texts;
  texts.push_back(std::move(own));
  for (int distance = 1; distance < communicator.size(); distance *= 2) {
    if ((rank & distance) != 0) {
      exchange_texts(communicator, texts, rank - distance, 0, rank, label);
      return {};
    }
    const int count = std::min(distance, communicator.size() - rank - distance);
    if (count <= 0) continue;
    std::ranges::move(exchange_texts(communicator, {}, rank, count, rank + distance, label),
                      std::back_inserter(texts));
  }
  return texts;
}

// This is Bruck's algorithm, as in plan_bruck_allgather(), among the ranks of one host.
std::vector<std::string> allgather_on_host(Communicator& communicator, std::string own,
                                           std::string_view label) {
  communicator.barrier(label);
  const std::vector<std::string>& hosts = communicator.hosts();
  std::vector<int> local;
  RingPosition position;
  for (int rank = 0; rank < communicator.size(); ++rank) {
    if (rank == communicator.rank()) position.rank = std::ssize(local);
    if (hosts[rank] == hosts[communicator.rank()]) local.push_back(rank);
  }
  position.ranks = std::ssize(local);

  std::vector<std::string> texts;
  texts.push_back(std::move(own));
  for (int distance = 1; distance < position.ranks; distance *= 2) {
    const int count = std::min(distance, position.ranks - distance);
    std::ranges::move(exchange_texts(communicator, std::span(texts).first(count),
                                     local[position.ahead(-distance)], count,
                                     local[position.ahead(distance)], label),
                      std::back_inserter(texts));
  }
  std::vector<std::string> by_rank(hosts.size());
  for (int index = 0; index < position.ranks; ++index) {
    by_rank[local[position.ahead(index)]] = std::move(texts[index]);
  }
  return by_rank;
}

}  // namespace ringtrain
