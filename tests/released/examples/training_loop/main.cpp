// A training loop of one's own: mpirun -n 2 ./training_loop DATA_DIR STEPS
// The lines marked "Parallel" are all that a loop for one process would do otherwise.
#include <ringtrain/training.h>

#include <iostream>

namespace rt = ringtrain;

namespace {

constexpr int64_t batch_size = 128;

void train(rt::Communicator& world, const char* data_dir, int64_t steps) {
  const rt::Dataset data = rt::open_dataset(data_dir, "image_mnist");
  const rt::HParams& hparams = rt::hparams_sets().at("mnist_cnn").hparams;

  const rt::OpenDevice device = rt::open_device(world);  // Parallel: a GPU or some cores each
  rt::Replica replica(*device.backend, rt::models().at("mnist_cnn").make(hparams, data.features),
                      rt::DType::fp32, /*seed=*/world.rank());
  rt::broadcast_parameters(world, replica);  // Parallel: all start from rank 0's weights
  rt::DistributedOptimizer optimizer(world, replica, rt::OptimizerSettings(hparams));  // Parallel

  rt::RunningTotals totals(*device.backend);
  for (int64_t step = 0; step < steps; ++step) {
    std::vector<int64_t> ids;
    for (int64_t at = world.rank(); at < batch_size; at += world.size()) {  // Parallel: a share
      ids.push_back((step * batch_size + at) % data.train->size());
    }
    optimizer.begin_step(step);
    replica.learn(data.train->read(ids), step, batch_size, totals,
                  [&] { optimizer.send_ready_gradients(); });
    optimizer.finish_step();
  }

  std::array loss{totals.take().cross_entropy / static_cast<double>(steps * batch_size)};
  world.allreduce(loss, rt::Reduction::sum, "the loss");  // Parallel
  if (world.rank() == 0) std::cout << "The mean loss: " << loss[0] << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  return rt::run([&](rt::Communicator& world) {
    if (argc != 3) rt::refuse("give a --data_dir that has image_mnist, and a number of steps.");
    train(world, argv[1], std::stoll(argv[2]));
  });
}
