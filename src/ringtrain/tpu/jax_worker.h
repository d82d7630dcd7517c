#pragma once

#include <sys/types.h>

#include <nlohmann/json_fwd.hpp>

#include "ringtrain/core/clock.h"
#include "ringtrain/job/stop_signals.h"
#include "ringtrain/train/engine.h"

namespace ringtrain {

/// The Python process that drives this host's devices through JAX: see src/python/ringtrain/tpu.
/// Each host has one. The first host gives the commands, and its worker relays them to the others.
///
/// A message is two int64 lengths, then a JSON object, and then the bytes of an array.
class JaxWorker {
 public:
  /// Waits until every host has joined. Refuses a machine without JAX or without a TPU, and
  /// throws on a stop signal. A call fails if the worker is silent for `stall_timeout` seconds.
  JaxWorker(const StopSignals& signals, double stall_timeout);
  JaxWorker(const JaxWorker&) = delete;
  JaxWorker& operator=(const JaxWorker&) = delete;
  ~JaxWorker() = default;

  /// Of all hosts, and without make_engine.
  const ExternalDevices& devices() const { return devices_; }
  int64_t host_count() const { return host_count_; }
  const std::string& first_host() const { return first_host_; }
  bool is_first_host() const { return is_first_host_; }

  /// On the first host: sends a command, and returns the reply, whose array goes into `result`.
  /// A stop signal that another host has received is raised in this process.
  nlohmann::ordered_json call(const nlohmann::ordered_json& command, const Tensor& array = {},
                              const Tensor& result = {});
  /// On the first host: ends every worker, and makes the other hosts exit with `code`.
  void leave(int code);
  /// On any other host: passes stop signals on until the first host leaves, and returns its code.
  int follow();

 private:
  /// Kills the worker if it is still running.
  struct Process {
    Process() = default;
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process();
    /// Returns the status that waitpid() gives.
    int end();

    pid_t id = 0;
    int socket = -1;
  };

  void start();
  /// Waits for a moment.
  bool reply_arrives() const;
  void check_patience(const Stopwatch& waited);
  void wait_for_greeting();
  void send(const void* bytes, size_t count);
  void receive(void* bytes, size_t count);
  nlohmann::ordered_json receive_reply(const Tensor& result = {});
  void wait_for_exit();
  [[noreturn]] void give_up(bool has_stalled);

  const StopSignals& signals_;
  double stall_timeout_;
  Process process_;
  ExternalDevices devices_;
  int64_t host_count_ = 1;
  std::string first_host_;
  bool is_first_host_ = true;
};

}  // namespace ringtrain
