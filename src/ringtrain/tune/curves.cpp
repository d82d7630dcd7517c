#include "ringtrain/tune/curves.h"

#include <algorithm>
#include <cmath>

#include "ringtrain/core/quoting.h"
#include "ringtrain/core/statistics.h"
#include "ringtrain/io/event_reader.h"
#include "ringtrain/io/json.h"

namespace ringtrain {
namespace {

void read_hypertune(const Path& path, const ScalarVisitor& visit) {
  const auto number = [](const Json& value) {
    if (value.is_number()) return value.get<double>();
    return value.is_string() ? parse_real(value.get<std::string>()).value_or(NAN) : NAN;
  };
  for_each_log_line(path, [&](std::string_view line) {
    const Json entry = parse_json_or_null(line);
    if (!entry.is_object()) return;
    const double step = number(entry.value("global_step", Json()));
    for (const auto& [tag, value] : entry.items()) {
      if (tag == "timestamp" || tag == "trial" || tag == "global_step" || tag == "checkpoint_path")
        continue;
      visit(tag, std::abs(step) < 1e18 ? static_cast<int64_t>(step) : 0, number(value));
    }
  });
}

bool is_for_evaluation(const std::string& folder) {
  return std::ranges::any_of(std::array{"val", "dev", "test"}, [&](const char* word) {
    return folder.find(word) != std::string::npos;
  });
}

}  // namespace

std::string without_targets(const std::string& tag) { return replaced(tag, "/targets/", "/"); }

Curves::Curves(const Path& folder) {
  std::vector<Path> files;
  std::error_code gone;  // The trial may be deleting files meanwhile.
  for (std::filesystem::recursive_directory_iterator entry(folder, gone);
       !gone && entry != end(entry); entry.increment(gone)) {
    files.push_back(entry->path());
  }
  std::ranges::sort(files);
  for (const Path& file : files) {
    const ScalarVisitor note = [&, where = file.parent_path().lexically_relative(folder).string()](
                                   const std::string& tag, int64_t step, double value) {
      Curve& curve = curves_[without_targets(tag)][where];
      // A step that comes again means that the trial went back to a checkpoint.
      curve.erase(curve.lower_bound(step), curve.end());
      curve[step] = value;
    };
    if (!is_regular_file(file, gone)) continue;
    if (file.filename() == hypertune_file) read_hypertune(file, note);
    if (file.filename().string().find("tfevents") != std::string::npos) read_events(file, note);
  }
}

Curve Curves::find(const std::string& tag) const {
  const std::string wanted = without_targets(tag);
  Curve found;
  for (const auto& [name, by_folder] : curves_) {
    for (const auto& [folder, curve] : by_folder) {
      if (concat(folder, '/', name) == wanted) return curve;
      if (name == wanted && (found.empty() || is_for_evaluation(folder))) found = curve;
    }
  }
  return found;
}

bool Curves::has_evaluation_of(const std::string& tag) const {
  const auto found = curves_.find(without_targets(tag));
  return found != curves_.end() && std::ranges::any_of(found->second, [](const auto& entry) {
           return is_for_evaluation(entry.first);
         });
}

std::vector<std::string> Curves::tags() const {
  std::vector<std::string> names;
  names.reserve(curves_.size());
  for (const auto& [name, by_folder] : curves_) names.push_back(name);
  return names;
}

bool is_below_median(const Curve& own, std::span<const Curve> completed, bool maximize) {
  constexpr size_t min_to_compare = 3;
  if (own.empty()) return false;
  const double sign = maximize ? 1 : -1;
  std::vector<double> means;
  for (const Curve& other : completed) {
    // Stopping a trial that is at its end would save nothing, and lose its result.
    if (other.empty() || other.rbegin()->first <= own.rbegin()->first) continue;
    const auto end = other.upper_bound(own.rbegin()->first);
    double sum = 0;
    for (auto point = other.begin(); point != end; ++point) sum += sign * point->second;
    if (end != other.begin() && std::isfinite(sum))
      means.push_back(sum / static_cast<double>(std::distance(other.begin(), end)));
  }
  if (means.size() < min_to_compare) return false;
  const double middle = median(means);
  return std::ranges::none_of(own,
                              [&](const auto& point) { return sign * point.second >= middle; });
}

}  // namespace ringtrain
