// A model with a custom op in a training loop of one's own, as docs/own-models.md describes them.
// Runs on two ranks, and takes a data folder that has image_mnist.
#include <ringtrain/training.h>

#include <iostream>
#include <numeric>

#include "expect.h"

using namespace ringtrain;

namespace {

/// A custom op with a parameter: it multiplies each column by a gain.
Variable apply_gains(Tape& tape, const Variable& input, Parameter& gain) {
  const std::vector<float> inputs = read_floats(tape.backend(), input.value);
  const std::vector<float> gains = read_floats(tape.backend(), gain.weight);
  std::vector<float> outputs = inputs;
  for (size_t at = 0; at < outputs.size(); ++at) outputs[at] *= gains[at % gains.size()];
  Variable output = tape.output(tape.compute_type(), input.value.shape());
  write_floats(tape.backend(), outputs, {output.value});

  const Gradient from = output.gradient;
  tape.record({&gain}, [inputs, gains, from, to = input.gradient, &gain](Backend& backend) {
    std::vector<float> gradient = read_floats(backend, from.take(backend));
    std::vector<float> of_gains(gains.size());
    for (size_t at = 0; at < gradient.size(); ++at) {
      of_gains[at % gains.size()] += gradient[at] * inputs[at];
      gradient[at] *= gains[at % gains.size()];
    }
    write_floats(backend, of_gains, gain.gradient_destination());
    const Destination destination = to.destination(backend);
    if (destination.tensor) write_floats(backend, gradient, destination);
  });
  return output;
}

class Classifier : public Model {
 public:
  explicit Classifier(const ImageFeatures& image)
      : first_(parameters(), "first", image.height * image.width * image.channels, 8),
        gain_(parameters().declare("gain", {8}, Initializer::glorot(1, 1))),
        logits_(parameters(), "logits", 8, image.classes) {}

  Loss forward(Tape& tape, const Batch& any) override {
    const auto& batch = std::get<ImageBatch>(any);
    const Variable x = first_(tape, flatten({batch.images}));
    const Variable y = apply_gains(tape, apply_gains(tape, x, gain_), gain_);
    return softmax_cross_entropy(tape, logits_(tape, y), batch.labels);
  }

  double flops(const Examples& examples) const override {
    return 100.0 * std::ssize(std::get<ImageExamples>(examples).ids);
  }

 private:
  Dense first_;
  Parameter& gain_;
  Dense logits_;
};

std::unique_ptr<Model> make_model(const Dataset& data) {
  return std::make_unique<Classifier>(std::get<ImageFeatures>(data.features));
}

std::vector<int64_t> ids_from(int64_t first, int64_t count) {
  std::vector<int64_t> ids(count);
  std::iota(ids.begin(), ids.end(), first);
  return ids;
}

void check_dataset(const Dataset& data) {
  expect(data.train->size() == 500 && data.dev->size() == 100);
  expect(std::get<ImageFeatures>(data.features) == ImageFeatures{28, 28, 1, 10, false});
  const auto images = std::get<ImageExamples>(data.dev->read(ids_from(3, 2)));
  expect(images.ids == ids_from(3, 2) && images.pixels.size() == 2 * 28 * 28);
  // The test's images have a bright row, whose place is the label.
  const std::vector<int32_t>& labels = images.labels;
  expect(images.pixels[(4 + 2 * labels[0]) * 28] == 255);
}

// Compares the gradient of each parameter's last value with a finite difference.
void check_gradients(Backend& backend, const Dataset& data) {
  Replica replica(backend, make_model(data), DType::fp32, /*seed=*/1);
  const Examples examples = data.train->read(ids_from(0, 4));
  expect(replica.model().flops(examples) == 400);
  RunningTotals totals(backend);
  replica.parameters().forget_gradients();
  replica.learn(examples, 0, 4, totals);
  expect(totals.take().count == 4);

  for (const Parameter& parameter : replica.parameters().all()) {
    const std::vector<float> weights = read_floats(backend, parameter.weight);
    const auto loss_at = [&](float change) {
      std::vector<float> changed = weights;
      changed.back() += change;
      write_floats(backend, changed, {parameter.weight});
      expect(replica.evaluate(examples, totals).size() == 4);
      return totals.take().cross_entropy / 4;
    };
    const double slope = (loss_at(0.01F) - loss_at(-0.01F)) / 0.02;
    write_floats(backend, weights, {parameter.weight});
    expect(slope != 0 && is_near(read_floats(backend, parameter.gradient).back(), slope));
  }
}

/// Returns the loss of the last step, in which the two ranks have uneven shares.
double train(Communicator& world, const Dataset& data, const DeviceSettings& settings, int steps) {
  const OpenDevice device = open_device(world, settings);
  Replica replica(*device.backend, make_model(data), settings.compute_type(), world.rank(),
                  training_memory(*device.backend, world, settings));
  const bool in_bf16 = settings.precision == DType::bf16;
  expect(static_cast<bool>(replica.parameters().rounded_weights()) == in_bf16);
  broadcast_parameters(world, replica);
  const HParams hparams = training_hparams().define({{"learning_rate_constant", 0.01}});
  DistributedOptimizer optimizer(world, replica, OptimizerSettings(hparams), settings);

  RunningTotals totals(*device.backend);
  const Examples examples = data.train->read(world.rank() == 0 ? ids_from(0, 9) : ids_from(9, 7));
  std::array<double, 1> loss{};
  for (int64_t step = 0; step < steps; ++step) {
    optimizer.begin_step(step);
    replica.learn(examples, step, 16, totals, [&] { optimizer.send_ready_gradients(); });
    optimizer.finish_step();
    loss[0] = totals.take().cross_entropy / 16;
  }
  world.allreduce(loss, Reduction::sum);
  return loss[0];
}

void check_settings(Communicator& world, const Dataset& data) {
  const auto loss_with = [&](const DeviceSettings& settings) {
    return train(world, data, settings, 5);
  };
  const double plain = loss_with({});
  expect(plain < 0.9 * train(world, data, {}, 1));

  for (const Allreduce allreduce : {Allreduce::ring, Allreduce::mpi, Allreduce::reduce_to_one,
                                    Allreduce::recursive_doubling, Allreduce::shared_memory}) {
    expect(is_near(loss_with({.allreduce = allreduce}), plain));
  }
  expect(is_near(loss_with({DeviceWish::automatic, DType::fp32, false, usual_stall_timeout,
                            Allreduce::automatic, Strategy::mirrored, 0, std::nullopt}),
                 plain));
  expect(is_near(loss_with({.device = DeviceWish::cpu,
                            .precision = std::nullopt,
                            .allow_tf32 = false,
                            .stall_timeout = 120,
                            .allreduce = Allreduce::ring,
                            .strategy = Strategy::sharded,
                            .fusion_threshold = 1024,
                            .compression = std::nullopt}),
                 plain));

  DeviceSettings narrow;
  narrow.precision = DType::bf16;
  narrow.compression = DType::bf16;
  const double rounded = loss_with(narrow);
  expect(rounded != plain && is_near(rounded, plain, 0.05));

  // The test hides every GPU.
  expect(throws<Error>([&] { open_device(world, {.device = DeviceWish::cuda}); }));
  expect(throws<Error>([&] { open_device(world, {.allreduce = Allreduce::nccl}); }));
}

void check_broadcast_from_another_root(Communicator& world, Backend& backend, const Dataset& data) {
  const Replica wanted(backend, make_model(data), DType::fp32, 1);
  const Replica own(backend, make_model(data), DType::fp32, world.rank());
  broadcast_parameters(world, own, /*root=*/1);
  expect(read_floats(backend, own.parameters().weights()) ==
         read_floats(backend, wanted.parameters().weights()));
}

void check_own_memory(Backend& backend, const Dataset& data) {
  std::set<FlatMemory::Role> roles;
  const auto allocate = [&](FlatMemory::Role role, DType dtype, int64_t elements) {
    roles.insert(role);
    return zeros(backend, dtype, {elements});
  };
  const Replica replica(backend, make_model(data), DType::bf16, 1, {.allocate = allocate});
  expect(roles == std::set{FlatMemory::Role::weights, FlatMemory::Role::rounded_weights,
                           FlatMemory::Role::gradients});
}

}  // namespace

int main(int argc, char** argv) {
  return run([&](Communicator& world) {
    if (argc != 2 || world.size() != 2) refuse("give ", 2, " ranks and a data folder.");
    const Dataset data = open_dataset(argv[1], "image_mnist");
    Log log(world.rank() == 0);
    const OpenDevice device = open_device(DeviceSettings{}, world, log);
    expect(device.descriptions.size() == 2 && device.threads >= 1);
    check_dataset(data);
    check_gradients(*device.backend, data);
    check_broadcast_from_another_root(world, *device.backend, data);
    check_own_memory(*device.backend, data);
    check_settings(world, data);
    if (world.rank() == 0) std::cout << "passed\n";
  });
}
