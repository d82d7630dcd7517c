// Every name in nn/layers.h and nn/ops.h, on values that are small enough to check by hand.
#include <ringtrain/nn/layers.h>
#include <ringtrain/nn/ops.h>
#include <ringtrain/training.h>

#include <algorithm>
#include <iostream>

#include "expect.h"

using namespace ringtrain;

namespace {

using Floats = std::vector<float>;
using Integers = std::vector<int32_t>;

/// One check's parameters, with a tape for evaluation.
struct Fixture {
  explicit Fixture(Backend& device) : backend(device), tape(device, DType::fp32, 0) {}

  /// Call this after the last parameter is declared.
  void allocate() {
    parameters.allocate(backend, DType::fp32);
    parameters.initialize(backend, /*seed=*/1);
  }
  Parameter& named(const std::string& name) {
    const auto found = std::ranges::find(parameters.all(), name, &Parameter::name);
    expect(found != parameters.all().end());
    return *found;
  }
  void set(const std::string& name, Floats values) {
    const Tensor& weight = named(name).weight;
    values.resize(weight.elements());  // Padding stays zero.
    write_floats(backend, values, {weight});
  }
  Tensor floats(const Floats& values, Shape shape) { return to_device(backend, values, shape); }
  Tensor integers(const Integers& values) {
    return to_device(backend, values, {std::ssize(values)});
  }
  Tensor row_keys(int64_t rows) {
    std::vector<int64_t> keys(rows);
    for (int64_t row = 0; row < rows; ++row) keys[row] = 1234567 * (row + 1);
    return to_device(backend, keys, {rows});
  }
  Floats read(const Variable& variable) { return read_floats(backend, variable.value); }
  Totals totals(const Loss& loss) {
    RunningTotals running(backend);
    running.add(loss);
    return running.take();
  }

  Backend& backend;
  Parameters parameters;
  Tape tape;
};

void check_dense(Fixture& f) {
  const Dense dense(f.parameters, "dense", 2, 2);
  const Dense designated(f.parameters, "designated", 2, 2, {.bias = false, .initializer_gain = 0});
  const Dense positional{f.parameters, "positional", 2, 2, Dense::Options{true, 0}};
  f.allocate();
  expect(f.parameters.count() == 6 + 4 + 6);
  f.set("dense/weight", {1, 2, -3, -4});
  f.set("dense/bias", {10, 1});
  const Tensor x = f.floats({1, 1}, {1, 2});

  expect(are_near(f.read(dense(f.tape, {x})), {13, -6}));
  expect(are_near(f.read(dense(f.tape, {.value = x}, Activation::relu)), {13, 0}));
  expect(are_near(f.read(dense(f.tape, {x, Gradient()}, Activation::none, {})), {13, -6}));
  expect(are_near(f.read(designated(f.tape, {x})), {0, 0}));
  expect(are_near(f.read(positional(f.tape, {x})), {0, 0}));

  Parameter& weight = f.named("dense/weight");
  expect(are_near(f.read(linear(f.tape, {x}, weight, nullptr)), {3, -7}));
  const Dropout none = f.tape.dropout(0.5F, f.row_keys(1));  // Evaluation drops nothing.
  expect(
      are_near(f.read(linear(f.tape, {x}, weight, &f.named("dense/bias"), Activation::relu, none)),
               {13, 0}));
}

void check_dropout(Fixture& f) {
  Parameter& ones = f.parameters.declare("ones", {64, 1}, Initializer::constant(1));
  f.allocate();
  Tape training(f.backend, DType::fp32, 1);
  const Variable x{f.floats({1}, {1, 1})};
  const Tensor keys = f.row_keys(1);
  const auto dropped = [&](const Dropout& dropout) {
    return f.read(linear(training, x, ones, nullptr, Activation::relu, dropout));
  };

  const Dropout first = training.dropout(0.5F, keys);
  const Floats values = dropped(first);
  const auto zeroed = std::ranges::count(values, 0.0F);
  expect(zeroed > 0 && zeroed < 64 && zeroed + std::ranges::count(values, 2.0F) == 64);
  expect(dropped({first.rate, first.site, first.row_keys}) == values);
  expect(dropped({.rate = 0.5F, .site = first.site, .row_keys = keys}) == values);
  expect(dropped(training.dropout(0.5F, keys)) != values);
}

void check_convolution(Fixture& f) {
  const Conv2d plain(f.parameters, "plain", 1, 1, {});
  const Conv2d strided(f.parameters, "strided", 1, 1, {.size = 2, .stride = 2, .padding = 0});
  const Conv2d padded(f.parameters, "padded", 1, 1, Conv2d::Options{3, 1, 1});
  f.allocate();
  f.set("plain/weight", Floats(9, 1));
  f.set("strided/weight", Floats(4, 1));
  f.set("strided/bias", {-20});
  f.set("padded/weight", {0, 0, 0, 0, 1, 0, 0, 0, 0});
  const Floats pixels{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const Tensor image = f.floats(pixels, {1, 4, 4, 1});

  expect(are_near(f.read(plain(f.tape, {image}, Activation::none)), {45, 54, 81, 90}));
  expect(are_near(f.read(strided(f.tape, {image}, Activation::relu)), {0, 0, 22, 30}));
  expect(are_near(f.read(padded(f.tape, {image}, Activation::none)), pixels));
  expect(are_near(f.read(padded.pooled(f.tape, {image}, Activation::relu, 2)), {5, 7, 13, 15}));

  Parameter& weight = f.named("strided/weight");
  Parameter* bias = &f.named("strided/bias");
  expect(are_near(f.read(convolution(f.tape, {image}, weight, nullptr, 2, 0, Activation::none)),
                  {10, 18, 42, 50}));
  expect(are_near(
      f.read(pooled_convolution(f.tape, {image}, weight, bias, 2, 0, Activation::relu, 2)), {30}));

  const Variable pooled = max_pool(f.tape, {image}, 2);
  expect(pooled.value.shape() == Shape{1, 2, 2, 1} && are_near(f.read(pooled), {5, 7, 13, 15}));
  const Variable flat = flatten(pooled);
  expect(flat.value.rows() == 1 && flat.value.shape()[1] == 4 && f.read(flat) == f.read(pooled));
  expect(flatten({image}).value.columns() == 16);
}

void check_norms(Fixture& f) {
  const LayerNorm norm(f.parameters, "norm", 2, 1e-9F);
  f.allocate();
  expect(norm.gain.name == "norm/gain" && norm.bias.name == "norm/bias" && norm.epsilon == 1e-9F);
  f.set("norm/gain", {2, 2});
  f.set("norm/bias", {10, 10});
  const Tensor x = f.floats({1, 3}, {1, 2});
  const Tensor branch = f.floats({5, 0}, {1, 2});

  const NormedSum alone = residual_norm(f.tape, {x}, {}, {}, norm.gain, norm.bias, norm.epsilon);
  expect(are_near(f.read(alone.sum), {1, 3}) && are_near(f.read(alone.normed), {8, 12}));
  const NormedSum joined = residual_norm(f.tape, {x}, {branch}, {}, norm.gain, norm.bias, 1e-9F);
  const NormedSum designated{.sum = joined.sum, .normed = joined.normed};
  const NormedSum positional{designated.sum, designated.normed};
  expect(are_near(f.read(positional.sum), {6, 3}) && are_near(f.read(positional.normed), {12, 8}));

  ResidualStream stream(f.tape, {x}, 0, {});
  expect(are_near(f.read(stream.normed(norm)), {8, 12}));
  stream += {branch};  // 6, 3
  expect(are_near(f.read(stream.normed(norm)), {12, 8}));
  stream += stream.normed(norm);  // 18, 11
  expect(are_near(f.read(stream.normed(norm)), {12, 8}));
  stream += {f.floats({0, 8}, {1, 2}), Gradient()};  // 18, 19
  expect(are_near(f.read(stream.normed(norm)), {8, 12}));
}

void check_attention(Fixture& f) {
  const MultiHeadAttention attend(f.parameters, "attend", 2, /*heads=*/1, /*initializer_gain=*/1);
  f.allocate();
  const Sequences both{.offsets = f.integers({0, 2}), .longest = 2};
  expect(both.count() == 1);
  const AttentionPattern causal{.queries = both, .keys = {both.offsets, 2}, .causal = true};

  // Queries of zero weigh all visible keys equally, so the output is the mean of their values.
  const Tensor queries = f.floats({0, 0, 0, 0}, {2, 2});
  const Tensor key_value = f.floats({9, 9, 1, 2, 7, 7, 3, 4}, {2, 4});
  expect(are_near(f.read(attention(f.tape, {queries}, {key_value}, {both, both}, 1, {})),
                  {2, 3, 2, 3}));
  expect(are_near(f.read(attention(f.tape, {queries}, {key_value}, causal, 2, {})), {1, 2, 2, 3}));

  f.set("attend/query/weight", {0, 0, 0, 0});
  f.set("attend/key_value/weight", {0, 1, 1, 0, 1, 0, 0, 1});
  f.set("attend/output/weight", {2, 0, 0, 2});
  const Variable x{f.floats({1, 2, 3, 4}, {2, 2})};
  expect(are_near(f.read(attend(f.tape, x, x, {both, both, true}, {})), {2, 4, 4, 6}));
  const Variable kept = attend.keys_and_values(f.tape, x);
  expect(are_near(f.read(kept), {2, 1, 1, 2, 4, 3, 3, 4}));
  expect(are_near(f.read(attend.recall(f.tape, x, kept, causal)), {2, 4, 4, 6}));
}

void check_embeddings(Fixture& f) {
  TiedEmbedding tied(f.parameters, "tied", /*vocabulary=*/3, /*width=*/4);
  f.allocate();
  f.set("tied/weight", {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0});
  const PackedText text{.ids = f.integers({2}),
                        .positions = f.integers({0}),
                        .row_keys = f.row_keys(1),
                        .sequences = {f.integers({0, 1}), 1}};

  const Tensor timing = f.floats({10, 20, 30, 40}, {1, 4});
  expect(are_near(f.read(embedding(f.tape, text, f.named("tied/weight"), timing, 3, {})),
                  {10, 20, 33, 40}));
  // The row times the root of the width, plus two sines and two cosines of position 0.
  expect(are_near(f.read(tied.embed(f.tape, text, 0)), {0, 0, 3, 1}));

  const Tensor hidden = f.floats({0, 0, std::log(2.0F), 5}, {1, 4});
  const Floats logits = f.read(tied.logits(f.tape, {hidden}));
  expect(logits.size() >= 3 && is_near(logits[2], std::log(2)));
  const TextBatch batch{
      {}, {text.ids, text.positions, text.row_keys, text.sequences}, f.integers({2})};
  const Loss loss = tied.loss(f.tape, {hidden}, batch, /*smoothing=*/0);
  expect(loss.sequences.count() == 1 && is_near(f.totals(loss).cross_entropy, std::log(2)));
}

void check_losses(Fixture& f) {
  Parameter& identity = f.parameters.declare("identity", {3, 3}, Initializer::normal(1));
  f.allocate();
  f.set("identity", {1, 0, 0, 0, 1, 0, 0, 0, 1});
  // The probabilities are 1/8, 2/8 and 5/8.
  const auto logits = [&] { return f.floats({0, std::log(2.0F), std::log(5.0F)}, {1, 3}); };
  const Tensor labels = f.integers({1});
  const double smoothed = (std::log(4) + (std::log(8) + std::log(4) + std::log(1.6)) / 3) / 2;

  const Loss loss = softmax_cross_entropy(f.tape, {logits()}, labels);
  expect(loss.scores.rows() == 1 && to_host<int32_t>(f.backend, loss.labels) == Integers{1});
  expect(to_host<int32_t>(f.backend, loss.predictions) == Integers{2});
  const Totals plain = f.totals({loss.scores, loss.labels, loss.sequences, loss.predictions});
  expect(plain.count == 1 && plain.correct == 0 && plain.correct_top5 == 1);
  expect(is_near(plain.cross_entropy, std::log(4)));
  expect(f.totals({.scores = loss.scores, .labels = labels}).objective == plain.objective);

  const auto objective = [&](const Loss& other) { return f.totals(other).objective; };
  expect(is_near(objective(softmax_cross_entropy(f.tape, {logits()}, labels, 0.5F)), smoothed));
  expect(is_near(objective(softmax_cross_entropy(f.tape, {logits()}, labels, 0, /*classes=*/2)),
                 std::log(1.5)));
  expect(
      is_near(objective(linear_cross_entropy(f.tape, {logits()}, identity, labels)), std::log(4)));
  expect(is_near(objective(linear_cross_entropy(f.tape, {logits()}, identity, labels, 0.5F)),
                 smoothed));
}

// What a custom op may do with tensors and a backend.
void check_tensors(Fixture& f) {
  Backend& backend = f.tape.backend();
  expect(backend.info().kind == "cpu" && backend.info().host_memory);
  expect(!Tensor() && f.tape.compute_type() == DType::fp32 && !f.tape.training());
  const Tensor from = f.floats({1, 2, 3, 4}, {2, 2});
  const Tensor to = backend.allocate(from.dtype(), from.shape());
  expect(to && to.elements() == 4 && to.bytes() == 16);

  backend.copy(from, to, Stream::compute);
  backend.convert(from, 10, {.tensor = to, .add = true});
  backend.fill_zero(to.slice(0, {1}));
  const std::unique_ptr<Event> event = backend.make_event();
  event->record(Stream::compute);
  event->wait();
  expect(event->reached() && to.data<float>()[3] == 44);
  write_floats(backend, {1, 1, 1, 1}, Destination{to, true});
  expect(read_floats(backend, to.reshaped({4})) == Floats{1, 23, 34, 45});
}

}  // namespace

int main() {
  return run([](Communicator& world) {
    const OpenDevice device = open_device(world);
    for (const auto check : {check_dense, check_dropout, check_convolution, check_norms,
                             check_attention, check_embeddings, check_losses, check_tensors}) {
      Fixture fixture(*device.backend);
      check(fixture);
    }
    std::cout << "passed\n";
  });
}
