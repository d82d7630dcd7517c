#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ringtrain/comm/communicator.h"

/// Collectives on texts. An all-gather gives n texts to each of n ranks, so its traffic grows with
/// the square of the ranks. These move a text only to the ranks that need it, and no rank sends
/// more than O(log n) messages. Every rank must call them.
namespace ringtrain {

/// Returns the text of `root` on every rank.
std::string broadcast_text(Communicator& communicator, std::string text, int root,
                           std::string_view label);

struct RankText {
  int rank = 0;
  std::string text;
};

/// Every rank gets the text of the lowest rank that has one.
std::optional<RankText> first_text(Communicator& communicator,
                                   const std::optional<std::string>& own, std::string_view label);

/// Rank 0 gets every rank's text. The others get an empty list.
std::vector<std::string> gather_texts(Communicator& communicator, std::string own,
                                      std::string_view label);

/// Returns one text per rank, of which only those from this rank's host are filled in.
std::vector<std::string> allgather_on_host(Communicator& communicator, std::string own,
                                           std::string_view label);

}  // namespace ringtrain
