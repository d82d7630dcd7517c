#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace ringtrain {

/// Major, minor and patch.
using LibraryVersion = std::array<int, 3>;

/// "9.19.0"; the first `parts` of the three.
std::string dotted(const LibraryVersion& version, size_t parts = 3);

struct GpuLibrary {
  std::string name;  ///< "CUDA", "cuBLAS", "cuDNN" or "NCCL"
  LibraryVersion built{};
  LibraryVersion loaded{};
  std::string path;
  /// Whether a release of an earlier minor version than `built` will do.
  bool earlier_minor_works = false;
};

struct GpuCard {
  std::string name;
  std::string uuid;
  int capability = 0;  ///< 80 for sm_80
  size_t memory_bytes = 0;
  std::string bus_id;
  size_t max_shared_memory_bytes = 0;  ///< For one block that asks for it
  int multiprocessors = 0;
};

enum class DriverState : uint8_t { missing, stub, too_old, failing, working };

struct GpuDriver {
  DriverState state = DriverState::missing;
  LibraryVersion newest_cuda{};  ///< The newest CUDA that it supports
  std::string path;
  std::string error;  ///< CUDA's words, if it is not working
};

/// What a machine has of NVIDIA's software and hardware.
struct GpuSurvey {
  /// Why the CUDA plugin could not be loaded, with the fix; all else is then empty.
  std::string plugin_problem;
  std::vector<GpuLibrary> libraries;  ///< The CUDA runtime comes first
  GpuDriver driver;
  std::vector<GpuCard> cards;  ///< The visible ones, in CUDA's order
};

/// Loads the CUDA plugin and asks it. Needs no GPU and no driver.
GpuSurvey survey_gpus();

/// Why no GPU can be used, with the fix; empty if nothing is in the way.
std::string survey_problem(const GpuSurvey& survey);
/// The same for one of the cards.
std::string card_problem(const GpuSurvey& survey, const GpuCard& card);
/// The same for one of the libraries.
std::string library_problem(const GpuLibrary& library);
/// Empty unless the library will work, but is not the release that the plugin was built with.
std::string library_warning(const GpuLibrary& library);
/// Those of all libraries.
std::vector<std::string> survey_warnings(const GpuSurvey& survey);

}  // namespace ringtrain
