#include "ringtrain/train/output/checkpoint_saver.h"

#include <algorithm>

#include "ringtrain/job/launcher.h"
#include "ringtrain/job/memory_limit.h"
#include "ringtrain/parallel/replica_check.h"

namespace ringtrain {

using Outcome = BackgroundWriter::Outcome;

CheckpointSaver::CheckpointSaver(const Replica& replica, const OptimizerState& optimizer,
                                 const std::string& vocabulary, OutputFolder& folder,
                                 Communicator& communicator, Log& log)
    : replica_(replica),
      vocabulary_(vocabulary),
      folder_(folder),
      communicator_(communicator),
      log_(log),
      collector_(replica.backend(), communicator,
                 arrays_to_save(replica, optimizer, communicator)) {}

void CheckpointSaver::save(const RunState& state) {
  finish();
  refuse_unequal_replicas(state.step);
  write_now(state);
}

void CheckpointSaver::save_in_background(const RunState& state) {
  finish();
  if (!reserve_snapshot()) return save(state);
  since_snapshot_.restart();
  refuse_unequal_replicas(state.step);
  collector_.take_snapshot();
  folder_.begin_save(state.step, [&](const Path& path) {
    writer_.emplace(path, state, vocabulary_, collector_.arrays());
  });
  in_flight_ = state;
  collected_ = 0;
  copying_seconds_ = since_snapshot_.seconds();
  waiting_seconds_ = 0;
  advance();
}

void CheckpointSaver::advance() {
  if (in_flight_) exchange_progress();
}

void CheckpointSaver::finish() {
  while (in_flight_) {
    // Rank 0 is silent in this wait, so the watchdog reports a disk that hangs.
    if (writer_) {
      const Stopwatch watch;
      const size_t written = writer_->written();
      if (end_of_next_arrays() == collected_) writer_->wait_beyond(written);
      waiting_seconds_ += watch.seconds();
    }
    exchange_progress();
  }
}

size_t CheckpointSaver::end_of_next_arrays() {
  const size_t written = writer_->written();
  size_t end = collected_;
  while (end < collector_.arrays().size() && collector_.ring_holds(written, end)) ++end;
  return end;
}

void CheckpointSaver::exchange_progress() {
  const Stopwatch watch;
  std::array<int64_t, 2> news{};
  if (writer_) {
    news = {static_cast<int64_t>(writer_->outcome()), static_cast<int64_t>(end_of_next_arrays())};
  }
  communicator_.broadcast(news, 0, concat("saving step ", in_flight_->step));
  const auto outcome = static_cast<Outcome>(news[0]);
  if (outcome == Outcome::running) {
    for (; std::cmp_less(collected_, news[1]); ++collected_) {
      Tensor values = collector_.collect(collected_);
      if (writer_) writer_->add(std::move(values));
    }
    copying_seconds_ += watch.seconds();
    return;
  }

  const double seconds = copying_seconds_ + (writer_ ? writer_->busy_seconds() : 0);
  writer_.reset();
  const RunState state = *std::exchange(in_flight_, std::nullopt);
  if (outcome == Outcome::failed) {
    write_now(state);  // From the snapshot, with the retries and the messages of any other save.
  } else {
    longest_seconds_ = std::max(longest_seconds_, seconds);
    folder_.end_save(state.step);
    report(state.step, since_snapshot_.seconds(),
           copying_seconds_ + waiting_seconds_ + watch.seconds());
  }
  collector_.leave_snapshot();
}

void CheckpointSaver::write_now(const RunState& state) {
  const Stopwatch watch;
  size_t collected = 0;
  const auto write = [&](const Path& path) {
    write_checkpoint(path, state, vocabulary_, collector_.arrays(), [&](size_t) {
      communicator_.keep_alive();
      return collector_.collect(collected++);
    });
  };
  const auto collect_the_rest = [&] {
    while (collected < collector_.arrays().size()) collector_.collect(collected++);
    collected = 0;
  };
  const double waited = folder_.save(state.step, write, collect_the_rest);
  folder_.prune();
  report(state.step, watch.seconds(), watch.seconds());
  longest_seconds_ = std::max(longest_seconds_, watch.seconds() - waited);
}

void CheckpointSaver::report(int64_t step, double seconds, double paused) {
  if (seconds < 1) return;
  log_.info("saved step ", grouped(step), " in ", fixed(seconds, 2),
            " s, of which training paused for ", fixed(paused, 2), " s");
}

bool CheckpointSaver::reserve_snapshot() {
  if (collector_.has_snapshot_memory()) return true;
  // A node's ranks hold equal parts, except that rank 0 also holds what is replicated or in
  // transit.
  const auto own = static_cast<double>(collector_.snapshot_bytes());
  double others = communicator_.rank() > 0 ? own : 0;
  communicator_.allreduce({&others, 1}, Reduction::max, "sizing the snapshot");
  const double needed = own + others * (communicator_.local_size() - 1);
  // A quarter stays free, for a batch that is larger than any so far.
  const bool lacks_room = needed > 0.75 * spare_host_memory(communicator_.local_size());
  double shortage = lacks_room ? needed : 0;
  communicator_.allreduce({&shortage, 1}, Reduction::max, "sizing the snapshot");
  if (shortage > 0 && !std::exchange(has_explained_pauses_, true)) {
    log_.info("training pauses for each save, because a node cannot spare the ",
              byte_size(shortage), " of memory that a snapshot takes");
  }
  if (shortage == 0) collector_.reserve_snapshot();
  return shortage == 0;
}

void CheckpointSaver::refuse_unequal_replicas(int64_t step) {
  const auto ranks =
      find_unequal_replicas(replica_, communicator_, concat("comparing step ", step));
  if (!ranks) return;
  const auto describe = [&](int rank) { return describe_rank(rank, communicator_.hosts()[rank]); };
  throw SharedError(
      concat(describe(ranks->first), " and ", describe(ranks->second),
             " have different weights at step ", grouped(step), ", so nothing was saved.\n",
             "Their processors may differ, or one may be faulty: run 'ringtrain doctor' on both.\n",
             folder_.advice()),
      exit_failed);
}

}  // namespace ringtrain
