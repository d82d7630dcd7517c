#include "conformance/random_graph.h"

#include <cmath>

#include "conformance/graph_builder.h"
#include "ringtrain/device/transfer.h"

namespace ringtrain::conformance {
namespace {

using namespace graph;

ImageExamples draw_images(Builder& builder) {
  ImageExamples examples{{builder.between(3, 6), builder.between(3, 6), builder.between(1, 6), 2}};
  const ImageFeatures& size = examples.features;
  examples.ids = {4, 9, 2};
  examples.labels = {0, 1, 1};
  examples.pixels.resize(3 * size.height * size.width * size.channels);
  for (uint8_t& pixel : examples.pixels) pixel = static_cast<uint8_t>(builder.between(0, 255));
  builder.add_input({3, size.height, size.width, size.channels});
  return examples;
}

}  // namespace

class RandomGraph::Program {
 public:
  Program(uint64_t seed, bool smooth, Backend& on, DType compute)
      : builder(seed, smooth), backend(on), compute_(compute), loader_(on, compute, seed) {
    if (builder.between(0, 2) == 0) {
      const int64_t width = 4 * builder.between(1, 2);
      embedding_.emplace(builder.parameters, "embedding", 3, width);
      builder.add_input({row_multiple, width});
      examples_ = TextExamples{.ids = {5, 1, 8},
                               .targets = {{0, 1, 1, 0, 0, 1, 0, 0, 1, 1, 1}, {0, 4, 5, 11}}};
    } else {
      examples_ = draw_images(builder);
    }
    builder.add_ops(embedding_.has_value());
    holds_values_ = builder.coin();
    has_second_loss_ = builder.between(0, 3) == 0;
    builder.listing += has_second_loss_ ? "\ntwo losses" : "";
    draw_target_loss();

    // Zero biases would put ReLUs right on their kinks.
    for (Parameter& parameter : builder.parameters.all()) {
      if (!parameter.decays()) parameter.initializer = Initializer::normal(0.7);
    }
    builder.parameters.allocate(backend, compute);
    builder.parameters.initialize(backend, seed);
  }

  double run(const std::vector<float>& weights, bool backward) {
    Parameters& parameters = builder.parameters;
    write_floats(backend, weights, {parameters.weights()});
    parameters.round_weights(backend);
    parameters.forget_gradients();
    Tape tape(backend, compute_, 1);
    Pass pass{tape};
    const Batch batch = loader_.load(examples_, /*step=*/3);
    const Tensor labels = start(pass, batch);
    for (const Step& step : builder.steps) pass.values.push_back(step(pass));

    // Unless the values are held, the loss may find that it has the only handle to its logits.
    Variable logits = flatten(pass.values.back());
    if (!holds_values_) pass.values.clear();
    const auto before = read_all(pass.values, backward);
    std::vector<Loss> losses;
    if (has_second_loss_) losses.push_back(softmax_cross_entropy(tape, logits, labels, 0.2F));
    if (embedding_ && logits.value.columns() == builder.values[0].shape.columns()) {
      losses.push_back(embedding_->loss(tape, logits, std::get<TextBatch>(batch), 0.1F));
    }
    if (target_loss_ != nullptr) losses.push_back(target_loss_(tape, logits, targets_));
    if (has_class_loss_) losses.push_back(softmax_cross_entropy(tape, std::move(logits), labels));
    if (backward) tape.backward({});
    require(read_all(pass.values, backward) == before, "a value was overwritten while it was held");

    double objective = 0;
    for (const Loss& loss : losses) {
      const std::vector<float> scores = read_floats(backend, loss.scores);
      for (size_t at = 0; at < scores.size(); at += loss.scores.columns()) objective += scores[at];
    }
    return objective;
  }

  Builder builder;
  Backend& backend;

 private:
  /// Half of the graphs get a loss on float targets, before the one on classes or in its place.
  void draw_target_loss() {
    if (builder.coin()) return;
    if (builder.coin()) {
      builder.listing += "\nmean_squared_error";
      target_loss_ = mean_squared_error<>;
    } else {
      builder.listing += "\nbinary_cross_entropy";
      target_loss_ = [](Tape& tape, Variable logits, const Tensor& targets) {
        return binary_cross_entropy(tape, std::move(logits), targets, 0.1F);
      };
    }
    has_class_loss_ = builder.coin();
    const Shape& shape = builder.values.back().shape;
    std::vector<float> targets(shape.elements());
    for (float& target : targets) target = static_cast<float>(builder.between(0, 4)) / 4;
    targets_ = to_device(backend, targets, shape);
  }

  /// Gives the pass its first value, and returns the labels.
  Tensor start(Pass& pass, const Batch& batch) {
    if (const auto* images = std::get_if<ImageBatch>(&batch)) {
      pass.row_keys = images->row_keys;
      pass.values.push_back({images->images});
      return images->labels;
    }
    const auto& text = std::get<TextBatch>(batch);
    pass.row_keys = text.targets.row_keys;
    pass.sequences = text.targets.sequences;
    pass.values.push_back(embedding_->embed(pass.tape, text.targets, 0.1F));
    return text.labels;
  }

  std::vector<std::vector<float>> read_all(const std::vector<Variable>& values, bool wanted) const {
    std::vector<std::vector<float>> all;
    for (const Variable& value : values) {
      if (wanted) all.push_back(read_floats(backend, value.value));
    }
    return all;
  }

  DType compute_;
  BatchLoader loader_;
  Examples examples_;
  std::optional<TiedEmbedding> embedding_;
  bool holds_values_ = false;
  bool has_second_loss_ = false;
  bool has_class_loss_ = true;
  Loss (*target_loss_)(Tape&, Variable, const Tensor&) = nullptr;
  Tensor targets_;
};

RandomGraph::RandomGraph(uint64_t seed, bool smooth, Backend& backend, DType compute)
    : program_(std::make_unique<Program>(seed, smooth, backend, compute)) {}

RandomGraph::~RandomGraph() = default;

const std::string& RandomGraph::listing() const { return program_->builder.listing; }

Parameters& RandomGraph::parameters() const { return program_->builder.parameters; }

std::vector<float> RandomGraph::weights() const {
  return read_floats(program_->backend, parameters().weights());
}

double RandomGraph::objective(const std::vector<float>& weights) {
  return program_->run(weights, false);
}

RandomGraph::Result RandomGraph::differentiate(const std::vector<float>& weights) {
  // The step's first write must overwrite what the last step left.
  for (const Parameter& parameter : parameters().all()) {
    write_floats(program_->backend, std::vector<float>(parameter.gradient.elements(), NAN),
                 {parameter.gradient});
  }
  const double objective = program_->run(weights, true);
  return {objective, read_floats(program_->backend, parameters().gradients())};
}

std::vector<std::string> RandomGraph::op_names() {
  std::vector<std::string> names;
  for (const auto& kind : Builder::kinds()) names.push_back(kind.first);
  return names;
}

}  // namespace ringtrain::conformance
