// A user's training loop in which steps go wrong, for test_interrupted_steps.py:
// interrupted_steps SCENARIO mirrored|sharded ALLREDUCE fp32|bf16
#include <ringtrain/training.h>

#include <iostream>
#include <map>

namespace {

using namespace ringtrain;

constexpr int64_t steps = 5;
constexpr int64_t images_per_rank = 8;

struct BadBatch : std::runtime_error {
  BadBatch() : std::runtime_error("a bad batch") {}
};

enum class Fault : uint8_t { none, forward, backward };

struct Net : Model {
  Loss forward(Tape& tape, const Batch& any) override {
    const auto& batch = std::get<ImageBatch>(any);
    const Variable hidden = first(tape, flatten({batch.images}), Activation::relu);
    if (throws) throw BadBatch();
    return softmax_cross_entropy(tape, logits(tape, hidden), batch.labels);
  }

  Dense first{parameters(), "first", 16, 32};
  Dense unused{parameters(), "unused", 16, 16};
  Dense logits{parameters(), "logits", 32, 8};
  bool throws = false;
};

class Loop {
 public:
  Loop(Communicator& world, Backend& backend, const DeviceSettings& settings)
      : world_(world),
        settings_(settings),
        replica_(backend, std::make_unique<Net>(), DType::fp32, 1,
                 training_memory(backend, world, settings)),
        totals_(backend) {
    make_optimizer();
  }

  void make_optimizer() {
    optimizer.emplace(world_, replica_, OptimizerSettings(hparams_sets().at("mnist_cnn").hparams),
                      settings_);
  }

  void learn(int64_t step, Fault fault = Fault::none) {
    auto& net = static_cast<Net&>(replica_.model());
    net.throws = fault == Fault::forward;
    // A failing attempt has other images, so any trace of its gradients changes the result.
    const int64_t seed = fault == Fault::none ? step : step + 100;
    replica_.learn(images(seed), step, images_per_rank * world_.size(), totals_, [&] {
      if (overlaps) optimizer->send_ready_gradients();
      if (fault == Fault::backward && net.logits.weight().has_gradient) throw BadBatch();
    });
  }

  /// Returns whether the step was completed.
  bool try_step(int64_t step, Fault fault = Fault::none) {
    try {
      optimizer->begin_step(step);
      learn(step, fault);
      optimizer->finish_step();
      return true;
    } catch (const BadBatch&) {
      return false;
    }
  }

  /// Runs all steps, and returns the weights. Steps 1 and 3 have the fault at the first attempt.
  std::vector<float> train(Fault fault = Fault::none) {
    for (int64_t step = 0; step < steps; ++step) {
      if (fault != Fault::none && step % 2 == 1) {
        require(!try_step(step, fault), "step ", step, " did not throw");
      }
      require(try_step(step), "step ", step, " threw without a fault");
    }
    return weights();
  }

  std::vector<float> weights() {
    optimizer->drain();
    return read_floats(replica_.backend(), replica_.parameters().weights());
  }

  std::optional<DistributedOptimizer> optimizer;
  bool overlaps = true;

 private:
  ImageExamples images(int64_t seed) const {
    const int64_t own = seed * world_.size() + world_.rank();
    ImageExamples examples{{4, 4, 1, 8}};
    for (int64_t id = 0; id < images_per_rank; ++id) {
      examples.ids.push_back(id);
      examples.labels.push_back(static_cast<int32_t>((id + own) % 8));
    }
    for (int64_t at = 0; at < images_per_rank * 16; ++at) {
      examples.pixels.push_back(static_cast<uint8_t>(at * at * 37 + at * 11 + 90 * own));
    }
    return examples;
  }

  Communicator& world_;
  DeviceSettings settings_;
  Replica replica_;
  RunningTotals totals_;
};

void recover(Communicator& world, Backend& backend, const DeviceSettings& settings) {
  const auto fresh = [&] { return std::make_unique<Loop>(world, backend, settings); };
  const std::vector<float> clean = fresh()->train();
  require(clean != fresh()->weights(), "training did not change the weights");
  std::vector<float> on_first_rank = clean;
  world.broadcast(on_first_rank, 0);
  const auto expect_clean = [&](const std::vector<float>& weights, const char* what) {
    require(weights == on_first_rank, what, " gives other weights than a clean run on rank 0");
  };
  expect_clean(clean, "a clean run");
  expect_clean(fresh()->train(Fault::forward), "a retry of the forward pass");
  expect_clean(fresh()->train(world.rank() == 1 ? Fault::forward : Fault::none),
               "a retry on one rank");
  expect_clean(fresh()->train(Fault::backward), "a retry of the backward pass");

  auto loop = fresh();
  loop->overlaps = false;
  expect_clean(loop->train(world.rank() == 1 ? Fault::backward : Fault::none),
               "a retry on one rank without send_ready_gradients()");

  loop = fresh();
  require(!loop->try_step(0, Fault::backward), "the first step did not throw");
  loop->make_optimizer();
  expect_clean(loop->train(), "a new optimizer after an exception");
}

void skip_step_on_one_rank(Loop& loop, Communicator& world) {
  for (int64_t step = 0; step < steps; ++step) {
    loop.try_step(step, step == 1 && world.rank() == 1 ? Fault::forward : Fault::none);
  }
}

void interrupt_update(Loop& loop, Communicator& world) {
  struct ThrowingObserver : CollectiveObserver {
    void started(std::string_view /*label*/, size_t /*bytes*/) override {}
    void finished() override {}
    void waited(double /*seconds*/) override { throw BadBatch(); }
  } observer;
  // A step waits for the first time in finish_step().
  if (world.rank() == 1) world.set_observer(&observer);
  const bool completed = loop.try_step(0);
  world.set_observer(nullptr);
  loop.try_step(completed ? 1 : 0);
}

const std::map<std::string, std::function<void(Loop&, Communicator&)>> fatal_scenarios{
    {"backward_on_one_rank",
     [](Loop& loop, Communicator& world) {
       loop.train(world.rank() == 1 ? Fault::backward : Fault::none);
     }},
    {"skip_on_one_rank", skip_step_on_one_rank},
    {"update", interrupt_update},
    {"sends_too_early",
     [](Loop& loop, Communicator& /*world*/) {
       loop.optimizer->begin_step(0);
       loop.learn(0);
       loop.learn(0);
     }},
    {"no_begin_step", [](Loop& loop, Communicator& /*world*/) {
       loop.try_step(0);
       loop.optimizer->finish_step();
     }}};

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  // A threshold of zero gives each parameter its own bucket.
  DeviceSettings settings{.fusion_threshold = 0};
  if (arguments.at(1) == "sharded") settings.strategy = Strategy::sharded;
  for (const auto& [name, algorithm] : allreduce_names()) {
    if (name == arguments.at(2)) settings.allreduce = algorithm;
  }
  if (arguments.at(3) == "bf16") settings.compression = DType::bf16;
  return run([&](Communicator& world) {
    const OpenDevice device = open_device(world, settings);
    if (arguments[0] == "recover") {
      recover(world, *device.backend, settings);
      if (world.rank() == 0) std::cout << "recovered on " << device.backend->info().kind << '\n';
      return;
    }
    Loop loop(world, *device.backend, settings);
    fatal_scenarios.at(arguments[0])(loop, world);
    world.barrier("the end of training");
  });
}
