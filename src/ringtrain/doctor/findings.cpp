#include "ringtrain/doctor/findings.h"

#include <algorithm>
#include <iomanip>

#include "ringtrain/core/version.h"
#include "ringtrain/io/json.h"
#include "ringtrain/job/launcher.h"

namespace ringtrain {
namespace {

std::string_view name_of(Verdict verdict) {
  constexpr std::array<std::string_view, 3> names{"ok", "warning", "failure"};
  return names.at(static_cast<size_t>(verdict));
}

std::string encode(const Findings& findings) {
  std::string text;
  for (const auto& [verdict, message, fix] : findings) {
    text += concat(static_cast<int>(verdict), '\0', message, '\0', fix, '\0');
  }
  return text;
}

Findings decode(const std::string& text) {
  const std::vector<std::string> fields = split(text, '\0');
  Findings findings;
  for (size_t at = 0; at + 2 < fields.size(); at += 3) {
    findings.push_back(
        {static_cast<Verdict>(std::stoi(fields[at])), fields[at + 1], fields[at + 2]});
  }
  return findings;
}

std::string describe_ranks(std::span<const int> ranks, std::span<const std::string> hosts) {
  constexpr size_t max_named = 4;
  std::vector<std::string> names;
  for (const int rank : ranks.first(std::min(ranks.size(), max_named))) {
    names.push_back(describe_rank(rank, hosts[rank]));
  }
  return join(names, ", ") +
         (ranks.size() > max_named ? concat(" and ", ranks.size() - max_named, " more") : "");
}

}  // namespace

Finding Finding::from_message(Verdict verdict, const std::string& message) {
  const size_t end = std::min(message.find(". "), message.find(".\n"));
  if (end == std::string::npos) {
    return {verdict, message, "Try another node; if only this one fails, tell its administrators."};
  }
  return {verdict, message.substr(0, end), message.substr(end + 2)};
}

bool DoctorReport::add(const std::string& check, const Findings& own) {
  const std::vector<std::string> texts = communicator_.allgather(encode(own), "doctor's " + check);
  std::vector<Entry> merged;
  for (int rank = 0; rank < communicator_.size(); ++rank) {
    for (const Finding& finding : decode(texts[rank])) {
      auto same = std::ranges::find(merged, finding, &Entry::finding);
      if (same == merged.end()) same = merged.insert(same, {check, finding});
      same->ranks.push_back(rank);
    }
  }
  const int64_t failures_before = count(Verdict::failure);
  for (Entry& entry : merged) {
    if (communicator_.rank() == 0) announce_(entry.finding.verdict, text_of(entry));
    entries_.push_back(std::move(entry));
  }
  return count(Verdict::failure) == failures_before;
}

int64_t DoctorReport::count(Verdict verdict) const {
  return std::ranges::count(entries_, verdict,
                            [](const Entry& entry) { return entry.finding.verdict; });
}

std::string DoctorReport::text_of(const Entry& entry) const {
  constexpr int verdict_width = 9;
  constexpr int check_width = 11;
  const std::string next_line = '\n' + std::string(verdict_width + check_width, ' ');
  std::string text = concat(std::left, std::setw(verdict_width), name_of(entry.finding.verdict),
                            std::setw(check_width), entry.check, entry.finding.message);
  if (std::ssize(entry.ranks) < communicator_.size()) {
    text += concat(next_line, "on ", describe_ranks(entry.ranks, communicator_.hosts()));
  }
  if (!entry.finding.fix.empty()) text += next_line + entry.finding.fix;
  return text;
}

std::string DoctorReport::summary() const {
  return concat(counted(count(Verdict::failure), "failure"), " and ",
                counted(count(Verdict::warning), "warning"), " on ",
                counted(communicator_.size(), "rank"), ".");
}

std::string DoctorReport::json() const {
  Json findings = Json::array();
  for (const auto& [check, finding, ranks] : entries_) {
    findings.push_back({{"check", check},
                        {"verdict", name_of(finding.verdict)},
                        {"message", finding.message},
                        {"cure", finding.fix.empty() ? Json() : Json(finding.fix)},
                        {"ranks", ranks}});
  }
  return to_text({{"version", version()},
                  {"ok", count(Verdict::failure) == 0},
                  {"failures", count(Verdict::failure)},
                  {"warnings", count(Verdict::warning)},
                  {"hosts", communicator_.hosts()},
                  {"busbw", bus_bandwidth_ ? Json(*bus_bandwidth_ / 1e9) : Json()},
                  {"findings", findings}});
}

}  // namespace ringtrain
