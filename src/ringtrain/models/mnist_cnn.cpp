#include "ringtrain/models/mnist_cnn.h"

#include "ringtrain/nn/layers.h"

namespace ringtrain {
namespace {

struct Config {
  Config(const HParams& hparams, const ImageFeatures& features)
      : image(features),
        filters(hparams.integer("num_filters", 1, 1 << 16)),
        hidden(hparams.integer("hidden_size", 1, 1 << 20)) {}

  int64_t pooled_features() const {
    return (image.height - 2) / 2 * ((image.width - 2) / 2) * filters;
  }

  ImageFeatures image;
  int64_t filters;
  int64_t hidden;
};

/// The network of TensorFlow's distributed-training tutorials.
class MnistCnn final : public Model {
 public:
  explicit MnistCnn(const Config& config)
      : config_(config),
        conv_(parameters(), "conv", config.image.channels, config.filters, {.size = 3}),
        hidden_(parameters(), "hidden", config.pooled_features(), config.hidden),
        logits_(parameters(), "logits", config.hidden, config.image.classes) {}

  Loss forward(Tape& tape, const Batch& any) override {
    const auto& batch = std::get<ImageBatch>(any);
    Variable x = conv_.pooled(tape, {batch.images}, Activation::relu, /*window=*/2);
    x = hidden_(tape, flatten(x), Activation::relu);
    return image_loss(tape, logits_(tape, x), batch);
  }

  double flops(const Examples& examples) const override {
    const ImageFeatures& image = config_.image;
    const int64_t conv =
        (image.height - 2) * (image.width - 2) * 9 * image.channels * config_.filters;
    const int64_t dense = (config_.pooled_features() + image.classes) * config_.hidden;
    // The images need no gradient, which spares the convolution one of its three products.
    return static_cast<double>(std::get<ImageExamples>(examples).ids.size()) *
           static_cast<double>(4 * conv + 6 * dense);
  }

  std::vector<int64_t> head_sizes() const override { return {}; }

 private:
  Config config_;
  Conv2d conv_;
  Dense hidden_;
  Dense logits_;
};

}  // namespace

std::unique_ptr<Model> make_mnist_cnn(const HParams& hparams, const Features& features) {
  const auto* image = std::get_if<ImageFeatures>(&features);
  if (image == nullptr) {
    refuse("mnist_cnn takes images, but this problem is text. Use --model=transformer.");
  }
  if (image->height < 4 || image->width < 4) refuse("mnist_cnn needs images of at least 4 x 4.");
  return std::make_unique<MnistCnn>(Config(hparams, *image));
}

void add_mnist_cnn_sets(Registry<HParamsSet>& sets) {
  sets.add("mnist_cnn", {"mnist_cnn", "32 filters, 64 hidden units; Keras's defaults for Adam",
                         training_hparams().define({{"num_filters", 32}, {"hidden_size", 64}})});
}

void add_mnist_cnn_ranges(Registry<HParamsRange>& ranges) {
  constexpr auto log = Dimension::Scale::log;
  ranges.add("mnist_cnn_range", {"The learning rate, the batch size and the layers' sizes",
                                 {Dimension::real("learning_rate_constant", 1e-4, 3e-2, log),
                                  Dimension::discrete("batch_size", {32, 64, 128, 256}),
                                  Dimension::discrete("num_filters", {16, 32, 64}),
                                  Dimension::integer("hidden_size", 32, 256, log)}});
}

}  // namespace ringtrain
