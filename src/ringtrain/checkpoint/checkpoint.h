#pragma once

#include "ringtrain/checkpoint/run_state.h"
#include "ringtrain/checkpoint/weight_source.h"
#include "ringtrain/comm/communicator.h"
#include "ringtrain/io/hdf5.h"
#include "ringtrain/nn/optimizer_state.h"
#include "ringtrain/nn/replica.h"
#include "ringtrain/parallel/array_collector.h"

/// One checkpoint file. docs/checkpoints.md gives the format.
namespace ringtrain {

using CheckpointArray = ArrayCollector::Array;

/// A checkpoint's arrays, each with the parts that this rank gives to a save.
std::vector<CheckpointArray> arrays_to_save(const Replica& replica, const OptimizerState& optimizer,
                                            const Communicator& communicator);

/// Creates a checkpoint file that has everything except the arrays.
Hdf5File begin_checkpoint(const Path& path, const RunState& state, const std::string& vocabulary);

/// Writes the file atomically, and never with a value that is not finite. `values_of` is called
/// once for each array, in order, and gives it whole and in host memory.
void write_checkpoint(const Path& path, const RunState& state, const std::string& vocabulary,
                      std::span<const CheckpointArray> arrays,
                      const std::function<Tensor(size_t index)>& values_of);

/// Reads every array, so that damage anywhere in the file is an InputError now. It calls
/// `keep_alive` between arrays.
RunState inspect_checkpoint(const Path& path, const std::function<void()>& keep_alive);

/// The parameters that keep their initial values in a warm start.
struct FreshParameters {
  bool missing_adapters = false;
  /// The layer that the model declares last, whether the checkpoint has one that fits or not.
  bool head = false;

  bool may_include(const Parameter& parameter, const Parameters& all) const;
};

/// Refuses a checkpoint whose weights do not fit these parameters.
std::unique_ptr<WeightSource> open_checkpoint_weights(const Path& path,
                                                      const Parameters& parameters,
                                                      FreshParameters fresh = {});

/// Rank 0 reads the weights and the optimizer's arrays, and each rank keeps its own shard.
void restore_checkpoint(const Path& path, const Replica& replica, const OptimizerState& optimizer,
                        Communicator& communicator);

}  // namespace ringtrain
