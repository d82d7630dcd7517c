#include "ringtrain/trace/traced_backend.h"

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

class TracedBackend final : public Backend {
 public:
  TracedBackend(std::unique_ptr<Backend> device, std::shared_ptr<SpanRecorder> recorder)
      : device_(std::move(device)), recorder_(std::move(recorder)) {}

  const DeviceInfo& info() const override { return device_->info(); }
  std::string check_precision(DType compute) const override {
    return device_->check_precision(compute);
  }
  void disable(FastPath path) override { device_->disable(path); }
  MemoryUse memory_use() const override { return device_->memory_use(); }
  std::unique_ptr<Timer> make_timer() override { return device_->make_timer(); }
  Tensor allocate(DType dtype, Shape shape) override { return device_->allocate(dtype, shape); }
  Tensor allocate_pinned(DType dtype, Shape shape) override {
    return device_->allocate_pinned(dtype, shape);
  }
  std::unique_ptr<Event> make_event() override {
    if (info().host_memory) return device_->make_event();
    return std::make_unique<TracedEvent>(device_->make_event(), recorder_);
  }
  std::vector<std::byte> new_group_id() override { return device_->new_group_id(); }
  std::unique_ptr<DeviceCollectives> join_group(const CollectiveGroup& group) override {
    return device_->join_group(group);
  }

  void begin_range(const char* name) override {
    recorder_->begin(name);
    device_->begin_range(name);
  }
  void end_range() override {
    device_->end_range();
    recorder_->end();
  }

  void copy(const Tensor& from, const Tensor& to, Stream stream) override {
    traced(__func__, from, to)->copy(from, to, stream);
  }
  void fill_zero(const Tensor& values) override { traced(__func__, {}, values)->fill_zero(values); }
  void convert(const Tensor& from, float scale, const Destination& to) override {
    traced(__func__, from, to.tensor)->convert(from, scale, to);
  }
  void linear(const Linear& op) override { traced(__func__, op.input, op.output)->linear(op); }
  void linear_backward(const Linear& op, const LayerGradients& gradients) override {
    traced(__func__, op.input, gradients.output)->linear_backward(op, gradients);
  }
  void convolution(const Convolution& op) override {
    traced(__func__, op.input, op.output)->convolution(op);
  }
  void convolution_backward(const Convolution& op, const LayerGradients& gradients) override {
    traced(__func__, op.input, gradients.output)->convolution_backward(op, gradients);
  }
  void max_pool(const MaxPool& op) override { traced(__func__, op.input, op.output)->max_pool(op); }
  void max_pool_backward(const MaxPool& op, const Tensor& output_gradient,
                         const Tensor& input_gradient) override {
    traced(__func__, op.input, output_gradient)
        ->max_pool_backward(op, output_gradient, input_gradient);
  }
  Tensor pooled_convolution(const PooledConvolution& op) override {
    return traced(__func__, op.convolution.input, op.output)->pooled_convolution(op);
  }
  void pooled_convolution_backward(const PooledConvolution& op, const Tensor& notes,
                                   const LayerGradients& gradients) override {
    traced(__func__, op.convolution.input, gradients.output)
        ->pooled_convolution_backward(op, notes, gradients);
  }
  void embedding(const Embedding& op) override {
    traced(__func__, op.table, op.output)->embedding(op);
  }
  void embedding_backward(const Embedding& op, const Tensor& output_gradient,
                          const Destination& table_gradient) override {
    traced(__func__, op.table, output_gradient)
        ->embedding_backward(op, output_gradient, table_gradient);
  }
  void residual_norm(const ResidualNorm& op) override {
    traced(__func__, op.residual, op.output)->residual_norm(op);
  }
  void residual_norm_backward(const ResidualNorm& op,
                              const ResidualNormGradients& gradients) override {
    traced(__func__, op.sum, gradients.output)->residual_norm_backward(op, gradients);
  }
  void attention(const Attention& op) override {
    traced(__func__, op.key_value, op.output)->attention(op);
  }
  void attention_backward(const Attention& op, const AttentionGradients& gradients) override {
    traced(__func__, op.key_value, gradients.output)->attention_backward(op, gradients);
  }
  void softmax_cross_entropy(const SoftmaxCrossEntropy& op) override {
    traced(__func__, op.logits)->softmax_cross_entropy(op);
  }
  void tally(const Tally& op) override { traced(__func__, op.scores)->tally(op); }
  void best_classes(const BestClasses& op) override {
    traced(__func__, op.logits)->best_classes(op);
  }
  void gather_rows(const GatherRows& op) override { traced(__func__, op.output)->gather_rows(op); }
  void sum_squares(const Tensor& values, const Destination& sum) override {
    traced(__func__, values)->sum_squares(values, sum);
  }
  void guard_update(const Tensor& sum_of_squares, float clip_norm, const Tensor& guard) override {
    traced(__func__, {})->guard_update(sum_of_squares, clip_norm, guard);
  }
  void adam(const Update& update, const Adam& rule) override {
    traced(__func__, update.weight)->adam(update, rule);
  }
  void momentum(const Update& update, const Momentum& rule) override {
    traced(__func__, update.weight)->momentum(update, rule);
  }
  void adafactor(const Update& update, const Adafactor& rule) override {
    traced(__func__, update.weight)->adafactor(update, rule);
  }

 private:
  /// The device, under a span that lasts to the end of the statement.
  struct Call {
    OpenSpan span;
    Backend* device;

    Backend* operator->() const { return device; }
  };

  Call traced(const char* name, const Tensor& input, const Tensor& output = {}) {
    return {{*recorder_, name, input.shape(), output.shape()}, device_.get()};
  }

  std::unique_ptr<Backend> device_;
  std::shared_ptr<SpanRecorder> recorder_;
};

}  // namespace

std::unique_ptr<Backend> make_traced_backend(std::unique_ptr<Backend> device,
                                             std::shared_ptr<SpanRecorder> recorder) {
  return std::make_unique<TracedBackend>(std::move(device), std::move(recorder));
}

}  // namespace ringtrain
