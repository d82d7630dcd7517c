// ringtrain train --t2t_usr_dir=THIS_FOLDER --model=small_resnet --problem=image_fashion_mnist ...
#include <ringtrain/training.h>

namespace {

using namespace ringtrain;

/// A convolution and its norm. Group norm does not depend on how the batch is shared among ranks.
class NormedConv {
 public:
  NormedConv(Parameters& parameters, const std::string& name, int64_t in, int64_t out, int64_t size)
      : conv_(parameters, name, in, out, {.size = size, .padding = size / 2, .bias = false}),
        norm_(parameters, name + "/norm", /*groups=*/4, out) {}

  Variable operator()(Tape& tape, const Variable& x) const { return norm_(tape, conv_(tape, x)); }

 private:
  Conv2d conv_;
  GroupNorm norm_;
};

/// Two convolutions with a skip connection around them.
class Block {
 public:
  Block(Parameters& parameters, const std::string& name, int64_t in, int64_t out)
      : first_(parameters, name + "/first", in, out, 3),
        second_(parameters, name + "/second", out, out, 3) {
    if (in != out) projection_.emplace(parameters, name + "/projection", in, out, 1);
  }

  Variable operator()(Tape& tape, const Variable& x) const {
    const Variable branch = second_(tape, activate(tape, first_(tape, x), Activation::relu));
    const Variable skip = projection_ ? (*projection_)(tape, x) : x;
    return activate(tape, add(tape, skip, branch), Activation::relu);
  }

 private:
  NormedConv first_, second_;
  std::optional<NormedConv> projection_;
};

class SmallResnet final : public Model {
 public:
  SmallResnet(const HParams& hparams, const ImageFeatures& image)
      : filters_(hparams.integer("num_filters", 1)),
        dropout_(hparams.fraction("dropout")),
        smoothing_(hparams.fraction("label_smoothing")),
        stem_(parameters(), "stem", image.channels, filters_, {.padding = 1}),
        fine_(parameters(), "fine", filters_, filters_),
        coarse_(parameters(), "coarse", filters_, 2 * filters_),
        last_(parameters(), "last", 2 * filters_, 2 * filters_),
        logits_(parameters(), "logits", 2 * filters_, image.classes) {}

  Loss forward(Tape& tape, const Batch& any) override {
    const auto& batch = std::get<ImageBatch>(any);
    Variable x = stem_.pooled(tape, {batch.images}, Activation::relu, /*window=*/2);
    x = max_pool(tape, fine_(tape, x), /*window=*/2);
    x = global_average_pool(tape, last_(tape, coarse_(tape, x)));
    x = dropout(tape, x, tape.dropout(dropout_, batch.row_keys));
    return image_loss(tape, logits_(tape, x), batch, smoothing_);
  }

 private:
  int64_t filters_;
  float dropout_, smoothing_;
  Conv2d stem_;
  Block fine_, coarse_, last_;
  Dense logits_;
};

std::unique_ptr<Model> make(const HParams& hparams, const Features& features) {
  const auto* image = std::get_if<ImageFeatures>(&features);
  if (image == nullptr) refuse("small_resnet takes images, but this problem is text.");
  return std::make_unique<SmallResnet>(hparams, *image);
}

const Registration registration([] {
  models().add("small_resnet", {"Three residual blocks with group norm", "small_resnet", make});
  hparams_sets().add(
      "small_resnet",
      {"small_resnet", "32 and 64 filters; a cosine schedule for 8 epochs of Fashion-MNIST",
       training_hparams().define({{"num_filters", 32},
                                  {"dropout", 0.1},
                                  {"label_smoothing", 0.1},
                                  {"global_batch_size", 128},
                                  {"optimizer", "adamw"},
                                  {"weight_decay", 0.05},
                                  {"learning_rate_schedule", "constant*linear_warmup*cosine_decay"},
                                  {"learning_rate_constant", 0.003},
                                  {"learning_rate_warmup_steps", 250},
                                  {"learning_rate_decay_steps", 3500}})});
});

}  // namespace
