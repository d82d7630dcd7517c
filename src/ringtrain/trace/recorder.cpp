#include "ringtrain/trace/recorder.h"

#include <chrono>

namespace ringtrain {

double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void SpanRecorder::begin(const char* name, Shape input, Shape output) {
  open_.push_back({.name = name, .input = input, .output = output});
  open_.back().start = steady_seconds();
}

void SpanRecorder::end() {
  open_.back().end = steady_seconds();
  Span span = std::move(open_.back());
  open_.pop_back();
  saw_step_ |= span.name == "step";
  keep_work(std::move(span));
}

void SpanRecorder::started(std::string_view label, size_t bytes) {
  in_flight_.push_back({.name = std::string(label),
                        .kind = Span::Kind::collective,
                        .start = steady_seconds(),
                        .bytes = bytes});
}

void SpanRecorder::finished() {
  in_flight_.front().end = steady_seconds();
  keep(std::move(in_flight_.front()));
  in_flight_.pop_front();
}

void SpanRecorder::waited(double seconds) {
  const double now = steady_seconds();
  keep_work({.name = "wait for ranks", .start = now - seconds, .end = now});
}

std::vector<Span> SpanRecorder::spans() const {
  std::vector<Span> all = first_;
  all.insert(all.end(), latest_.begin(), latest_.end());
  return all;
}

void SpanRecorder::keep_work(Span span) {
  // Shorter spans are mostly polls that found nothing to do, and there is a poll after every op.
  constexpr double min_seconds = 1e-6;
  if (span.end - span.start < min_seconds) return;
  if (open_.empty() || open_.front().name == "step") keep(std::move(span));
}

void SpanRecorder::keep(Span span) {
  if (first_.size() < capacity_ / 2) return first_.push_back(std::move(span));
  latest_.push_back(std::move(span));
  if (first_.size() + latest_.size() <= capacity_) return;
  latest_.pop_front();
  ++left_out_;
}

}  // namespace ringtrain
