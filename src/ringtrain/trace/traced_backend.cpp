#include "ringtrain/trace/traced_backend.h"

#include "ringtrain/device/forwarding_backend.h"
#include "ringtrain/device/ops/op.h"

namespace ringtrain {
namespace {

class OpenSpan {
 public:
  OpenSpan(SpanRecorder& recorder, const char* name, Shape input = {}, Shape output = {})
      : recorder_(recorder) {
    recorder_.begin(name, input, output);
  }
  OpenSpan(const OpenSpan&) = delete;
  OpenSpan& operator=(const OpenSpan&) = delete;
  ~OpenSpan() { recorder_.end(); }

 private:
  SpanRecorder& recorder_;
};

class TracedEvent final : public Event {
 public:
  TracedEvent(std::unique_ptr<Event> event, std::shared_ptr<SpanRecorder> recorder)
      : event_(std::move(event)), recorder_(std::move(recorder)) {}

  void record(Stream stream) override { event_->record(stream); }
  void delay(Stream stream) override { event_->delay(stream); }
  bool reached() override { return event_->reached(); }
  void wait() override {
    const OpenSpan span(*recorder_, "wait for the GPU");
    event_->wait();
  }

 private:
  std::unique_ptr<Event> event_;
  std::shared_ptr<SpanRecorder> recorder_;
};

// The timeline shows the shapes of an op's main input and of its main result.

Shape shape_of(const Tensor& tensor) { return tensor.shape(); }
Shape shape_of(const Destination& destination) { return destination.tensor.shape(); }

template <class Operands>
Shape input_shape(const Operands& op) {
  if constexpr (requires { op.input; }) {
    return op.input.shape();
  } else if constexpr (requires { op.left; }) {
    return op.left.shape();
  } else if constexpr (requires { op.logits; }) {
    return op.logits.shape();
  } else if constexpr (requires { op.update; }) {
    return op.update.weight.shape();
  } else {
    return {};
  }
}

Shape input_shape(const ops::PooledConvolution& op) { return op.convolution.input.shape(); }
Shape input_shape(const ops::Embedding& op) { return op.table.shape(); }
Shape input_shape(const ops::ResidualNorm& op) { return op.sum.shape(); }
Shape input_shape(const ops::Attention& op) { return op.key_value.shape(); }
Shape input_shape(const ops::Tally& op) { return op.scores.shape(); }

template <class Operands>
std::pair<Shape, Shape> shapes_of(const Operands& op) {
  if constexpr (requires { op.gradients; }) {
    return {input_shape(op.forward), op.gradients.output.shape()};
  } else if constexpr (requires { op.output_gradient; }) {
    return {input_shape(op.forward), op.output_gradient.shape()};
  } else if constexpr (requires { op.output; }) {
    return {input_shape(op), shape_of(op.output)};
  } else {
    return {input_shape(op), {}};
  }
}

class TracedBackend final : public ForwardingBackend {
 public:
  TracedBackend(std::unique_ptr<Backend> device, std::shared_ptr<SpanRecorder> recorder)
      : ForwardingBackend(*device), owned_(std::move(device)), recorder_(std::move(recorder)) {}

  std::unique_ptr<Event> make_event() override {
    if (info().host_memory) return ForwardingBackend::make_event();
    return std::make_unique<TracedEvent>(ForwardingBackend::make_event(), recorder_);
  }

  void begin_range(const char* name) override {
    recorder_->begin(name);
    ForwardingBackend::begin_range(name);
  }
  void end_range() override {
    ForwardingBackend::end_range();
    recorder_->end();
  }

  void copy(const Tensor& from, const Tensor& to, Stream stream) override {
    const OpenSpan span(*recorder_, "copy", from.shape(), to.shape());
    ForwardingBackend::copy(from, to, stream);
  }

 private:
  void execute(const ops::Op& op) override {
    const auto [input, output] = op.visit([](const auto& operands) { return shapes_of(operands); });
    const OpenSpan span(*recorder_, op.name(), input, output);
    ForwardingBackend::execute(op);
  }

  std::unique_ptr<Backend> owned_;
  std::shared_ptr<SpanRecorder> recorder_;
};

}  // namespace

std::unique_ptr<Backend> make_traced_backend(std::unique_ptr<Backend> device,
                                             std::shared_ptr<SpanRecorder> recorder) {
  return std::make_unique<TracedBackend>(std::move(device), std::move(recorder));
}

}  // namespace ringtrain
