#include "ringtrain/train/output/progress.h"

#include <algorithm>
#include <cmath>

namespace ringtrain {

void ProgressDisplay::add(int64_t items, double seconds) {
  items_ += items;
  seconds_ += seconds;
}

void ProgressDisplay::draw(int64_t step, double done) {
  if (!log_.interactive() || since_draw_.seconds() < 0.2) return;
  since_draw_.restart();
  constexpr size_t line_width = 79;  // A line that wraps cannot be drawn over.
  constexpr size_t bar_width = 10;
  std::string bar(static_cast<size_t>(std::lround(std::clamp(done, 0.0, 1.0) * bar_width)), '#');
  bar.resize(bar_width, '.');
  const auto line = [&] { return concat('[', bar, "] ", summary(step, done)); };
  // The speed and the time left matter more than the last of the results.
  while (line().size() > line_width && results_.find(',') != std::string::npos) {
    results_.erase(results_.rfind(','));
  }
  log_.status(line().substr(0, line_width));
}

void ProgressDisplay::report(int64_t step, double done, std::string results) {
  results_ = std::move(results);
  if (!log_.interactive()) log_.info(summary(step, done));
  items_ = 0;
  seconds_ = 0;
}

std::string ProgressDisplay::summary(int64_t step, double done) const {
  std::string text = concat("step ", grouped(step), " (", static_cast<int>(100 * done), "%): ");
  if (!results_.empty()) text += results_ + ", ";
  text += concat(grouped(std::llround(items_per_second())), ' ', unit_, "/s");
  if (done > done_at_start_ && done < 1) {
    const double left = since_start_.seconds() * (1 - done) / (done - done_at_start_);
    text += concat(", ", duration(left), " left");
  }
  return text;
}

}  // namespace ringtrain
