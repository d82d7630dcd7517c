#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

/// Assigns each task of a TensorFlow job its role, from what all tasks report about themselves.
namespace ringtrain {

/// What all tasks must agree on.
struct TfLayout {
  int64_t parameter_servers = 0;
  bool evaluator = false;
  bool own_gpu = false;

  bool operator==(const TfLayout&) const = default;
};

struct TfTask {
  std::string host;
  int port = 0;
  std::vector<std::string> gpus;  ///< As CUDA_VISIBLE_DEVICES names them
  /// Slurm may isolate each task's GPUs, and number them from 0 in each task. Equal names on a host
  /// mean the same GPU only if this field is equal too.
  std::string gpu_scope;
  TfLayout layout;
  std::string refusal;  ///< Why this task cannot run, if it cannot
};

struct TfAssignment {
  std::string tf_config;
  std::optional<std::string> visible_gpus;  ///< If absent, CUDA_VISIBLE_DEVICES stays as it is.
  std::vector<std::string> hosts;           ///< Each host of the job, listed once
};

/// The result is indexed by rank. The roles come in this order: the chief, the workers, the
/// parameter servers, the evaluator.
std::vector<TfAssignment> assign_tf_tasks(std::span<const TfTask> tasks);

// These convert to and from one line of text, which is sent between tasks.
std::string encode(const TfTask& task);
std::string encode(const TfAssignment& assignment);
TfTask decode_tf_task(const std::string& line);
TfAssignment decode_tf_assignment(const std::string& line);

}  // namespace ringtrain
