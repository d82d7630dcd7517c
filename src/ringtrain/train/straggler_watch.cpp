#include "ringtrain/train/straggler_watch.h"

#include <algorithm>
#include <cmath>

#include "ringtrain/job/host_list.h"
#include "ringtrain/job/launcher.h"
#include "ringtrain/parallel/timings.h"

namespace ringtrain {
namespace {

class HostTimer final : public Timer {
 public:
  void start() override { watch_.restart(); }
  void stop() override { seconds_ = watch_.seconds(); }
  double seconds() override { return seconds_; }

 private:
  Stopwatch watch_;
  double seconds_ = 0;
};

}  // namespace

auto StragglerFinder::add_window(std::span<const Effort> efforts) -> std::vector<Straggler> {
  constexpr double min_slowdown = 1.25;
  // The lower median, so that it is healthy even if half of the ranks are not.
  std::vector<Effort> sorted(efforts.begin(), efforts.end());
  std::ranges::sort(sorted, {}, &Effort::seconds);
  const Effort usual = sorted[(sorted.size() - 1) / 2];
  if (usual.seconds <= 0 || usual.work <= 0) return {};

  records_.resize(efforts.size());
  std::vector<Straggler> found;
  for (int rank = 0; rank < std::ssize(efforts); ++rank) {
    // A rank with a larger share of the batch is expected to take longer.
    const double expected = usual.seconds * std::max(1.0, efforts[rank].work / usual.work);
    const double slowdown = efforts[rank].seconds / expected;
    Record& record = records_[rank];
    record.slowdown = record.slow_windows == 0 ? slowdown : std::min(record.slowdown, slowdown);
    record.slow_windows = slowdown >= min_slowdown ? record.slow_windows + 1 : 0;
    if (record.slow_windows < steady_windows || std::exchange(record.is_named, true)) continue;
    found.push_back({rank, record.slowdown});
  }
  std::ranges::sort(found, std::greater(), &Straggler::slowdown);
  return found;
}

StragglerWatch::StragglerWatch(Backend& backend, Communicator& communicator, Log& log)
    : communicator_(communicator),
      log_(log),
      is_gpu_(!backend.info().host_memory),
      timer_(is_gpu_ ? backend.make_timer() : std::make_unique<HostTimer>()) {}

// Reading a GPU's timer waits for the GPU. So only a window's first step is timed there, and the
// timer is read at the window's end, when that step is long done.
int64_t StragglerWatch::step(Trainer& trainer) {
  if (communicator_.size() == 1) return trainer.step();
  const bool is_timed = !is_gpu_ || steps_ == 0;
  const Stopwatch watch;
  const int64_t items = trainer.step(is_timed ? timer_.get() : nullptr);
  wall_seconds_ += watch.seconds();
  if (is_timed) effort_.work += trainer.last_work();
  const bool is_last = ++steps_ == window_steps_;
  if (!is_gpu_ || is_last) effort_.seconds += timer_->seconds();
  if (!is_gpu_) effort_.seconds -= trainer.last_wait();
  if (is_last) close_window();
  return items;
}

void StragglerWatch::close_window() {
  const std::vector<double> all = gather_timings({effort_.seconds, effort_.work}, communicator_);
  // Rank 0's work grows with the ranks, so a large job compares them less often.
  const double window_seconds = std::max(1.0, communicator_.size() / 256.0);
  const double steps_per_second = static_cast<double>(steps_) / wall_seconds_;
  window_steps_ = std::llround(std::clamp(steps_per_second * window_seconds, 3.0, 10000.0));
  communicator_.broadcast(Buffer(&window_steps_, 1), 0, "timings");
  steps_ = 0;
  wall_seconds_ = 0;
  effort_ = {};
  if (communicator_.rank() != 0) return;

  std::vector<StragglerFinder::Effort> efforts;
  for (size_t at = 0; at < all.size(); at += 2) efforts.push_back({all[at], all[at + 1]});
  const auto found = finder_.add_window(efforts);
  if (found.empty()) return;
  const auto [rank, slowdown] = found[0];
  std::vector<std::string> other_hosts;
  for (size_t at = 1; at < found.size(); ++at) {
    other_hosts.push_back(communicator_.hosts()[found[at].rank]);
  }
  log_.warn(describe_rank(rank, communicator_.hosts()[rank]),
            " is a straggler: it steadily takes at least ", fixed(slowdown, 1),
            " times as long as the median rank to compute a step, and the others wait for it.",
            found.size() > 1 ? concat(" The same holds, to a lesser degree, for ",
                                      counted(std::ssize(found) - 1, "other rank"), " on ",
                                      compress_host_list(other_hosts), '.')
                             : "",
            " 'ringtrain bench links' tests the nodes.");
}

}  // namespace ringtrain
