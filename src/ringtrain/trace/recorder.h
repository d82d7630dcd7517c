#pragma once

#include <deque>
#include <string>
#include <vector>

#include "ringtrain/device/tensor.h"
#include "ringtrain/trace/collective_observer.h"

namespace ringtrain {

/// The time on this host's steady clock, in seconds.
double steady_seconds();

struct Span {
  enum class Kind : uint8_t { work, collective };

  std::string name;
  Kind kind = Kind::work;
  double start = 0;  ///< By steady_seconds()
  double end = 0;
  Shape input;       ///< Of an op
  Shape output;      ///< Of an op
  size_t bytes = 0;  ///< Of a collective
};

/// Records one rank's spans. If there are more than `capacity`, it keeps the first and the latest.
class SpanRecorder final : public CollectiveObserver {
 public:
  explicit SpanRecorder(size_t capacity) : capacity_(capacity) {}

  /// Spans of work can be nested. Nested spans are kept only inside a "step", because those of an
  /// evaluation would displace the others.
  void begin(const char* name, Shape input = {}, Shape output = {});
  void end();

  void started(std::string_view label, size_t bytes) override;
  void finished() override;
  void waited(double seconds) override;

  /// The spans, in the order in which they ended.
  std::vector<Span> spans() const;
  int64_t left_out() const { return left_out_; }
  bool saw_step() const { return saw_step_; }

 private:
  void keep_work(Span span);
  void keep(Span span);

  size_t capacity_;
  std::vector<Span> open_;
  std::deque<Span> in_flight_;
  std::vector<Span> first_;
  std::deque<Span> latest_;
  int64_t left_out_ = 0;
  bool saw_step_ = false;
};

}  // namespace ringtrain
