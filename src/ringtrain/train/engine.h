#pragma once

#include <map>

#include "ringtrain/checkpoint/run_state.h"
#include "ringtrain/train/evaluation.h"
#include "ringtrain/train/trainer.h"

namespace ringtrain {

/// Computes a run's steps and evaluations for the training loop. All ranks make the same calls.
class Engine {
 public:
  virtual ~Engine() = default;

  /// Does what would slow down the first step, such as compiling it. It changes no state.
  virtual void warm_up() {}
  /// Starts one step, and returns its count of images or target tokens.
  virtual int64_t step() = 0;
  /// Whether step() returns while a device still computes, so that a wait would leave it idle.
  virtual bool is_asynchronous() const = 0;
  /// Waits for every step.
  virtual UpdateGuard read_guard() = 0;
  /// Of the steps since the last call, on all devices together.
  virtual Totals take_totals() = 0;
  /// Of the steps since the last call, on one device.
  virtual double take_flops() = 0;
  /// See ringtrain::evaluate().
  virtual std::optional<Measurement> evaluate(Split& split, const Features& features,
                                              const EvaluationPlan& plan) = 0;

  virtual int64_t steps_done() const = 0;
  virtual PlanPosition position() const = 0;
  virtual std::vector<int64_t> gather_stream_offsets() = 0;
  virtual const Optimizer& optimizer() const = 0;

  // Checkpoints are read into, and written from, the Replica and optimizer(). An engine that
  // computes on its own copy of them copies in these two calls.
  virtual void upload_state() {}
  virtual void download_state() {}
};

/// What an engine is made from. All of it outlives the engine, except for this struct itself.
struct EngineParts {
  Replica& replica;
  Communicator& communicator;
  Split& examples;
  const RunState& state;
  const DeviceSettings& device;
  Trainer::Plan plan;
};

/// The engine for CPUs and GPUs, which runs a Trainer on the replica's backend.
std::unique_ptr<Engine> make_native_engine(const EngineParts& parts, Log& log);

/// Devices that another process drives. The run then has one rank, whose replica is in host memory,
/// and each device takes a rank's share of the batch.
struct ExternalDevices {
  std::string kind;
  std::vector<std::string> descriptions;  ///< By device
  std::vector<std::string> hosts;         ///< By device
  std::map<std::string, std::string> libraries;
  std::function<std::unique_ptr<Engine>(const EngineParts&)> make_engine;
};

}  // namespace ringtrain
