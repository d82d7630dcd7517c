// ringtrain train --t2t_usr_dir=THIS_FOLDER --model=deep_cnn --problem=image_fashion_mnist ...
#include <ringtrain/training.h>

namespace {

using namespace ringtrain;

class DeepCnn final : public Model {
 public:
  DeepCnn(const HParams& hparams, const ImageFeatures& image)
      : filters_(hparams.integer("num_filters", 1)),
        width_(hparams.integer("hidden_size", 1)),
        dropout_(hparams.fraction("dropout")),
        first_(parameters(), "first", image.channels, filters_, {.padding = 1}),
        second_(parameters(), "second", filters_, 2 * filters_, {.padding = 1}),
        hidden_(parameters(), "hidden", (image.height / 4) * (image.width / 4) * 2 * filters_,
                width_),
        narrow_(parameters(), "narrow", width_, width_ / 2),
        logits_(parameters(), "logits", width_ / 2, image.classes) {}

  Loss forward(Tape& tape, const Batch& any) override {
    const auto& batch = std::get<ImageBatch>(any);
    Variable x = first_.pooled(tape, {batch.images}, Activation::relu, /*window=*/2);
    x = second_.pooled(tape, x, Activation::relu, /*window=*/2);
    x = hidden_(tape, flatten(x), Activation::relu, tape.dropout(dropout_, batch.row_keys));
    x = narrow_(tape, x, Activation::silu);
    return image_loss(tape, logits_(tape, x), batch);
  }

 private:
  int64_t filters_, width_;
  float dropout_;
  Conv2d first_, second_;
  Dense hidden_, narrow_, logits_;
};

std::unique_ptr<Model> make(const HParams& hparams, const Features& features) {
  const auto* image = std::get_if<ImageFeatures>(&features);
  if (image == nullptr) refuse("deep_cnn takes images, but this problem is text.");
  return std::make_unique<DeepCnn>(hparams, *image);
}

const Registration registration([] {
  models().add("deep_cnn", {"Two convolutions and three dense layers", "deep_cnn", make});
  hparams_sets().add(
      "deep_cnn",
      {"deep_cnn", "32 and 64 filters, 256 hidden units",
       training_hparams().define({{"num_filters", 32}, {"hidden_size", 256}, {"dropout", 0.3}})});
  hparams_ranges().add(
      "deep_cnn_range",
      {"Its learning rate and dropout",
       {Dimension::real("learning_rate_constant", 1e-4, 1e-2, Dimension::Scale::log),
        Dimension::real("dropout", 0, 0.6)}});
});

}  // namespace
