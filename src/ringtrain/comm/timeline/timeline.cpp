#include "ringtrain/comm/timeline/timeline.h"

#include <algorithm>
#include <cmath>

#include "ringtrain/comm/agreement.h"
#include "ringtrain/comm/texts.h"
#include "ringtrain/comm/timeline/json_object.h"
#include "ringtrain/io/output_file.h"
#include "ringtrain/job/launcher.h"
#include "ringtrain/trace/traced_backend.h"

namespace ringtrain {
namespace {

// The total comes to about 25 MB of JSON, which any viewer opens quickly.
size_t max_spans_per_rank(int ranks) { return std::max(200'000 / ranks, 1000); }

/// One rank's events. To a viewer a rank is a process, and each of its rows a thread.
class EventList {
 public:
  EventList(int rank, const std::string& host, bool on_gpu) : rank_(rank) {
    describe("process_name", 0, JsonObject().add("name", describe_rank(rank, host)));
    describe("process_sort_index", 0, JsonObject().add("sort_index", rank));
    describe("thread_name", 0,
             JsonObject().add("name", on_gpu ? "host, queueing for the GPU" : "ops"));
  }

  /// The times are in seconds.
  void add(const Span& span, double start, double end) {
    const bool collective = span.kind == Span::Kind::collective;
    JsonObject arguments;
    if (!span.input.sizes().empty()) arguments.add("input", concat(span.input));
    if (!span.output.sizes().empty()) arguments.add("output", concat(span.output));
    if (collective) arguments.add("bytes", span.bytes);
    // Rounding both ends, instead of the duration, keeps a span inside its parent.
    const auto nanoseconds = [](double seconds) { return std::round(1e9 * seconds); };
    events_.push_back(event("X", span.name, collective ? free_row(start, end) : 0)
                          .add("ts", nanoseconds(start) / 1e3)
                          .add("dur", (nanoseconds(end) - nanoseconds(start)) / 1e3)
                          .add("args", arguments)
                          .text());
  }

  void describe(const char* what, size_t row, const JsonObject& arguments) {
    events_.push_back(event("M", what, row).add("args", arguments).text());
  }

  std::string text() const { return join(events_, ",\n"); }

 private:
  JsonObject event(const char* phase, std::string_view name, size_t row) const {
    return JsonObject().add("ph", phase).add("name", name).add("pid", rank_).add("tid", row);
  }

  // Spans in one row must nest, but collectives overlap freely.
  size_t free_row(double start, double end) {
    auto row = std::ranges::find_if(busy_until_, [&](double until) { return until <= start; });
    if (row == busy_until_.end()) {
      row = busy_until_.emplace(row);
      describe("thread_name", busy_until_.size(), JsonObject().add("name", "collectives"));
    }
    *row = end;
    return static_cast<size_t>(row - busy_until_.begin()) + 1;
  }

  int rank_;
  std::vector<std::string> events_;
  std::vector<double> busy_until_;
};

}  // namespace

Timeline::Timeline(Path path, Communicator& communicator)
    : path_(std::move(path)), communicator_(communicator) {
  if (path_.empty()) return;
  on_first_rank(communicator, "checking the timeline's file", [&] { prepare_to_write(path_); });
  offset_at_start_ = compare_clocks(communicator, steady_seconds);
  recorder_ = std::make_shared<SpanRecorder>(max_spans_per_rank(communicator.size()));
  communicator.set_observer(recorder_.get());
}

Timeline::Timeline(Path path, std::unique_ptr<Backend>& backend, Communicator& communicator)
    : Timeline(std::move(path), communicator) {
  on_gpu_ = !backend->info().host_memory;
  of_steps_ = true;
  if (recorder_) backend = make_traced_backend(std::move(backend), recorder_);
}

Timeline::~Timeline() { communicator_.set_observer(nullptr); }

void Timeline::write(Log& log) {
  if (!recorder_ || (of_steps_ && !recorder_->saw_step())) return;
  constexpr const char* label = "gathering the timeline";
  communicator_.set_observer(nullptr);
  const ClockOffset offset_at_end = compare_clocks(communicator_, steady_seconds);
  double origin = offset_at_start_.measured_at;
  communicator_.broadcast(Tensor::borrow(&origin, DType::fp64, {1}), 0, label);
  const auto aligned = [&](double time) {
    return on_first_clock(time, offset_at_start_, offset_at_end) - origin;
  };

  const int rank = communicator_.rank();
  EventList events(rank, communicator_.hosts()[rank], on_gpu_);
  if (rank > 0) {
    const double uncertainty = std::max(offset_at_start_.uncertainty, offset_at_end.uncertainty);
    events.describe(
        "process_labels", 0,
        JsonObject().add("labels", concat("clock within ", fixed(1e6 * uncertainty, 0), " us")));
  }
  for (const Span& span : recorder_->spans()) {
    events.add(span, aligned(span.start), aligned(span.end));
  }
  const std::vector<std::string> all = gather_texts(communicator_, events.text(), label);
  if (rank != 0) return;
  try {
    write_file(path_, concat("{\"traceEvents\":[\n", join(all, ",\n"), "\n]}\n"));
    log.info("wrote the timeline to ", path_.string(),
             recorder_->left_out() > 0 ? ", with the first and the last steps only" : "");
  } catch (const Error& error) {
    log.warn(error.what());
  }
}

}  // namespace ringtrain
