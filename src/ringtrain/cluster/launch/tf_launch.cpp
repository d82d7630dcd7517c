#include "ringtrain/cluster/launch/tf_launch.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <set>
#include <thread>

#include "ringtrain/cluster/launch/rendezvous.h"
#include "ringtrain/cluster/launch/socket.h"
#include "ringtrain/core/environment.h"
#include "ringtrain/core/log.h"
#include "ringtrain/job/launcher.h"

namespace ringtrain {
namespace {

struct PortClaim {
  int port = 0;
  Socket token;
};

// TensorFlow binds its port some seconds later, and can do so only if we do not hold it. So we
// reserve the port with a local socket that is named after it, which every other tf-config checks.
// The default ports lie below those that Linux gives to outgoing connections.
PortClaim claim_port(std::optional<int64_t> wanted, const RendezvousInfo& info) {
  constexpr int64_t lowest_default = 24000;
  constexpr uint64_t default_count = 8000;
  const int64_t first = wanted.value_or(lowest_default + info.key % default_count);
  for (int64_t port = first + info.local_rank; port <= highest_port; ++port) {
    PortClaim claim{static_cast<int>(port), Socket::listen_as(concat("ringtrain-port-", port))};
    if (claim.token && Socket::listen_on(claim.port)) return claim;
  }
  refuse("no port from ", first, " on is free on ", host_name(), ". Give a lower --port.");
}

std::vector<std::string> visible_gpus() {
  std::vector<std::string> gpus;
  if (const auto list = environment("CUDA_VISIBLE_DEVICES")) {
    for (const std::string& entry : split(*list, ',')) {
      // CUDA reads the list up to its first invalid entry.
      const std::string_view name = trim(entry);
      const bool valid = name.starts_with("GPU-") || name.starts_with("MIG-") ||
                         parse_integer(name).value_or(-1) >= 0;
      if (!valid) break;
      gpus.emplace_back(name);
    }
    return gpus;
  }
  // Without a list, CUDA numbers the devices that it may open.
  constexpr int max_device_files = 64;
  for (int device = 0; device < max_device_files; ++device) {
    if (access(concat("/dev/nvidia", device).c_str(), R_OK) == 0) {
      gpus.push_back(std::to_string(gpus.size()));
    }
  }
  return gpus;
}

void refuse_missing_program(const std::string& name) {
  const bool is_path = name.find('/') != std::string::npos;
  if (is_path ? access(name.c_str(), X_OK) == 0 : find_program(name).has_value()) return;
  refuse("cannot run ", name, ": ",
         is_path ? system_reason() : "it is not on PATH. Is its module loaded?",
         is_path ? "." : "");
}

std::string first_set(std::initializer_list<const char*> variables) {
  for (const char* name : variables) {
    if (auto value = environment(name); value && !value->empty()) return *value;
  }
  return "";
}

/// The variables to set, so that the tasks do not try to reach each other through a proxy.
std::vector<std::pair<const char*, std::string>> proxy_exceptions(
    const std::vector<std::string>& hosts) {
  if (first_set({"grpc_proxy", "https_proxy", "http_proxy", "HTTPS_PROXY", "HTTP_PROXY"}).empty()) {
    return {};
  }
  std::vector<std::pair<const char*, std::string>> changes;
  for (const char* name : {"no_proxy", "NO_PROXY", "no_grpc_proxy"}) {
    // A variable that is set hides the others, so a new one starts as a copy of them.
    const std::string before = first_set({name, "no_proxy", "NO_PROXY"});
    // Except in gRPC, a single star means every host.
    if (before == "*" && name != std::string_view("no_grpc_proxy")) continue;
    std::set<std::string> listed;
    for (const std::string& entry : split(before, ',')) listed.emplace(trim(entry));
    std::string after = before;
    for (const std::string& host : hosts) {
      if (!listed.contains(host)) after += after.empty() ? host : ',' + host;
    }
    if (after != before) changes.emplace_back(name, after);
  }
  return changes;
}

std::vector<std::string> decide(std::span<const std::string> lines) {
  std::vector<TfTask> tasks;
  for (const std::string& line : lines) tasks.push_back(decode_tf_task(line));
  std::vector<std::string> replies;
  for (const TfAssignment& assignment : assign_tf_tasks(tasks)) {
    replies.push_back(encode(assignment));
  }
  return replies;
}

RendezvousInfo rendezvous_for(const TfLaunchSettings& settings) {
  try {
    return find_rendezvous(settings.hosts);
  } catch (const InputError&) {
    if (settings.refusal.empty()) throw;
    refuse(settings.refusal);  // This error may be why --hosts was not read.
  }
}

// Without a rendezvous, the tasks cannot agree on which one prints the error. So all but rank 0
// wait, and the launcher ends them once rank 0 has exited.
RendezvousInfo rendezvous_or_single_error(const TfLaunchSettings& settings) {
  try {
    return rendezvous_for(settings);
  } catch (const InputError&) {
    if (detect_launcher().rank > 0) std::this_thread::sleep_for(std::chrono::seconds(5));
    throw;
  }
}

}  // namespace

int launch_tf_task(const TfLaunchSettings& settings) {
  const RendezvousInfo info = rendezvous_or_single_error(settings);
  TfTask task{.host = host_name(),
              .gpus = visible_gpus(),
              .gpu_scope = environment("SLURM_STEP_GPUS").value_or(""),
              .layout = settings.layout};
  PortClaim claim;
  try {
    if (!settings.refusal.empty()) refuse(settings.refusal);
    if (!settings.command.empty()) refuse_missing_program(settings.command[0]);
    claim = claim_port(settings.port, info);
    task.port = claim.port;
  } catch (const InputError& error) {
    task.refusal = error.what();
  }

  const Reply reply = rendezvous(info, encode(task), settings.stall_timeout, decide);
  if (reply.code != exit_done) return reply.code;
  const TfAssignment assignment = decode_tf_assignment(reply.text);
  auto changes = proxy_exceptions(assignment.hosts);

  Log log(info.rank == 0);
  if (settings.command.empty()) {
    if (!changes.empty()) {
      log.warn(
          "a proxy is set, and TensorFlow will try to reach the other tasks through it. Add "
          "their hosts to no_proxy, or let tf-config run the command, which does so.");
    }
    std::cout << assignment.tf_config + '\n' << std::flush;
    return exit_done;
  }
  changes.emplace_back("TF_CONFIG", assignment.tf_config);
  if (assignment.visible_gpus) {
    changes.emplace_back("CUDA_VISIBLE_DEVICES", *assignment.visible_gpus);
  } else if (settings.layout.own_gpu) {
    log.info("no task sees a GPU, so --own_gpu has none to give out.");
  }
  for (const auto& [name, value] : changes) setenv(name, value.c_str(), 1);
  claim.token.keep_open_on_exec();
  become_process(settings.command);
}

}  // namespace ringtrain
