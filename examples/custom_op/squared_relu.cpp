// ringtrain train --t2t_usr_dir=THIS_FOLDER --model=squared_relu_mlp --problem=image_mnist ...
#include <ringtrain/training.h>

namespace {

using namespace ringtrain;

/// A custom op: max(x, 0)^2. It computes on the host, so it works with every device.
Variable squared_relu(Tape& tape, const Variable& input) {
  std::vector<float> positive = read_floats(tape.backend(), input.value);
  for (float& value : positive) value = std::max(value, 0.0F);
  std::vector<float> squares = positive;
  for (float& value : squares) value *= value;
  Variable output = tape.output(input.value.dtype(), input.value.shape());
  write_floats(tape.backend(), squares, {output.value});

  tape.record({}, [positive, from = output.gradient, to = input.gradient](Backend& backend) {
    std::vector<float> gradient = read_floats(backend, from.take(backend));
    for (size_t at = 0; at < gradient.size(); ++at) gradient[at] *= 2 * positive[at];
    write_floats(backend, gradient, to.destination(backend));
  });
  return output;
}

class Mlp final : public Model {
 public:
  explicit Mlp(const ImageFeatures& image)
      : hidden_(parameters(), "hidden", image.height * image.width * image.channels, 128),
        logits_(parameters(), "logits", 128, image.classes) {}

  Loss forward(Tape& tape, const Batch& any) override {
    const auto& batch = std::get<ImageBatch>(any);
    const Variable x = squared_relu(tape, hidden_(tape, flatten({batch.images})));
    return softmax_cross_entropy(tape, logits_(tape, x), batch.labels);
  }

 private:
  Dense hidden_, logits_;
};

std::unique_ptr<Model> make(const HParams& /*hparams*/, const Features& features) {
  const auto* image = std::get_if<ImageFeatures>(&features);
  if (image == nullptr) refuse("squared_relu_mlp takes images, but this problem is text.");
  return std::make_unique<Mlp>(*image);
}

const Registration registration([] {
  models().add("squared_relu_mlp", {"Two dense layers around a custom op", "mlp", make});
  hparams_sets().add("mlp", {"squared_relu_mlp", "The defaults", training_hparams()});
});

}  // namespace
