#pragma once

#include <deque>
#include <string>
#include <vector>

#include "ringtrain/device/tensor.h"
#include "ringtrain/trace/collective_observer.h"

namespace ringtrain {

/// This host's steady clock.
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

/// One rank's spans. Of more than it has room for, it keeps the first and the latest.
class SpanRecorder final : public CollectiveObserver {
 public:
  explicit SpanRecorder(size_t room) : room_(room) {}

  /// Spans of work nest. Only a "step" keeps those inside it: an evaluation's would crowd them out.
  void begin(const char* name, Shape input = {}, Shape output = {});
  void end();

  void started(std::string_view label, size_t bytes) override;
  void finished() override;
  void waited(double seconds) override;

  /// In the order of their ends.
  std::vector<Span> spans() const;
  int64_t left_out() const { return left_out_; }
  bool saw_step() const { return saw_step_; }

 private:
  void keep_work(Span span);
  void keep(Span span);

  size_t room_;
  std::vector<Span> open_;
  std::deque<Span> under_way_;
  std::vector<Span> first_;
  std::deque<Span> latest_;
  int64_t left_out_ = 0;
  bool saw_step_ = false;
};

}  // namespace ringtrain
