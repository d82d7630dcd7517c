#include <algorithm>
#include <cmath>

#include "gpu_check/checks.h"
#include "gpu_check/trainer.h"
#include "ringtrain/backends/reference/reference_backend.h"

namespace ringtrain::gpu_check {
namespace {

/// Each step's loss on one batch, which the model can learn by heart although it is random.
std::vector<double> losses_of(Backend& backend, const Job& job, DType compute, int steps) {
  Trainer trainer(backend, job, compute);
  std::vector<double> losses;
  for (int step = 0; step < steps; ++step) {
    trainer.rewind();
    trainer.queue_step();
    losses.push_back(trainer.take_loss());
  }
  return losses;
}

std::string follows_reference(Backend& gpu, const Job& job, DType compute) {
  constexpr int steps = 3;
  // Far above rounding, and far below the tenth of the loss that one of these steps is worth.
  const double tolerance = compute == DType::bf16 ? 2e-2 : 1e-3;
  const auto expected = losses_of(*make_reference_backend(), job, compute, steps);
  const auto found = losses_of(gpu, job, compute, steps);
  double worst = 0;
  for (size_t step = 0; step < steps; ++step) {
    const double error = std::abs(found[step] / expected[step] - 1);
    require(error <= tolerance, "the loss of step ", step, " is ", found[step], ", not ",
            expected[step]);
    worst = std::max(worst, error);
  }
  return concat("losses within ", fixed(100 * worst, 4), "%");
}

std::string learns_repeatably(Backend& gpu, const Job& job, DType compute, int steps) {
  const auto losses = losses_of(gpu, job, compute, steps);
  const std::string course = concat("loss from ", fixed(losses.front(), 3), " to ",
                                    fixed(losses.back(), 3), " in ", steps, " steps");
  require(losses.back() < losses.front() / 2, course, ", which is not half");
  const auto again = losses_of(gpu, job, compute, steps / 5);
  require(std::equal(again.begin(), again.end(), losses.begin()), "a second run gave other losses");
  return course;
}

}  // namespace

int check_training(const Settings& settings) {
  const auto gpu = open_gpu(settings);
  Report report(settings);
  for (const char* workload : {"mnist_cnn", "transformer_small", "gpt2_124m", "smollm2_135m"}) {
    for (const DType compute : {DType::fp32, DType::bf16}) {
      const std::string name = concat(workload, " in ", name_of(compute));
      report.run(name + " follows the reference backend", *gpu, compute,
                 [&] { return follows_reference(*gpu, job_for(workload, true), compute); });
      report.run(name + " learns, and repeats itself", *gpu, compute, [&] {
        Job job = job_for(workload, settings.small);
        // A language model's whole batch has too many tokens to learn by heart so soon.
        if (!settings.small && job.workload.examples_per_gpu > 0)
          job.workload.examples_per_rank = 1;
        return learns_repeatably(*gpu, job, compute, settings.small ? 30 : 200);
      });
    }
  }
  return report.exit_code();
}

}  // namespace ringtrain::gpu_check
