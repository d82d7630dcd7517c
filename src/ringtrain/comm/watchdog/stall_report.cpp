#include "ringtrain/comm/watchdog/stall_report.h"

#include <map>

namespace ringtrain {
namespace {

/// "rank 3 (gpu07) has", "rank 3 (gpu07) and rank 4 (gpu08) have"
std::string these_have(const Placement& placement, std::span<const int> ranks) {
  constexpr size_t max_named = 16;
  std::vector<std::string> names;
  for (const int rank : ranks.first(std::min(ranks.size(), max_named))) {
    names.push_back(placement.describe(rank));
  }
  if (ranks.size() > max_named) names.push_back(concat(ranks.size() - max_named, " more"));
  if (names.size() == 1) return concat(names.front(), " has");
  return concat(join(std::span(names).first(names.size() - 1), ", "), " and ", names.back(),
                " have");
}

}  // namespace

std::string report_stall(const Placement& placement,
                         std::span<const std::optional<std::string>> answers, double seconds) {
  std::vector<int> absent;
  std::map<std::string, std::vector<int>> waiting;
  for (int rank = 0; rank < placement.size(); ++rank) {
    (answers[rank] ? waiting[*answers[rank]] : absent).push_back(rank);
  }
  const std::string& label = *answers[placement.rank];
  const std::string after = concat(" after ", duration(seconds));

  std::string report =
      absent.empty() ? concat(label, " has not completed", after)
                     : concat(these_have(placement, absent), " not reached ", label, ',', after);
  if (waiting.size() > 1) {
    for (const auto& [where, ranks] : waiting) {
      report += concat(".\n", these_have(placement, ranks), " reached ", where);
    }
  } else if (absent.empty()) {
    report += ", though every rank has reached it. The network or a device may be stuck";
  } else if (const size_t others = waiting[label].size(); others > 1) {
    report += concat("; the other ", others, " ranks have");
  } else {
    report += concat("; ", these_have(placement, waiting[label]));
  }
  return report + '.';
}

}  // namespace ringtrain
