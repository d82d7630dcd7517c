#pragma once

#include <cstddef>
#include <string>

namespace gpu_emulator {

/// The RINGTRAIN_EMULATOR_* variables, which README.md describes.
struct Settings {
  int devices;
  int capability;
  size_t memory_bytes;
  int driver_version;
  int runtime_version;
  int cudnn_version;
  int nccl_version;
  bool reverse_streams;
  bool reverse_warps;
  std::string counts_folder;
  std::string rendezvous_folder;

  bool no_driver = false;
  bool stub_driver = false;
  bool cudnn_query_fails = false;
  bool cudnn_refuses_first_choice = false;
  bool shared_memory_refused = false;
  bool mig_slices = false;
  bool short_queues = false;
  bool mma_loses_context = false;
  bool wrong_mma = false;
  bool wrong_shuffles = false;
  bool nccl_error = false;
  bool nccl_stalls = false;
  bool nccl_sends_slowly = false;
  bool nccl_init_hangs = false;
  bool nccl_abort_hangs = false;
  bool drop_waits_before_collectives = false;
  bool drop_waits_after_collectives = false;
};

/// Read once.
const Settings& settings();

}  // namespace gpu_emulator
