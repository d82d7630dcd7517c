#include "ringtrain/backends/cuda/loaded/functions.h"

#include <dlfcn.h>
#include <link.h>

#include <string>
#include <vector>

#include "ringtrain/core/error.h"

namespace ringtrain::loaded {
namespace {

/// Python loads its extensions with RTLD_LOCAL, so the global scope does not show their libraries.
void* search_loaded_libraries(const char* name) {
  std::vector<std::string> paths;
  const auto add_path = [](dl_phdr_info* library, size_t /*size*/, void* list) {
    static_cast<std::vector<std::string>*>(list)->emplace_back(library->dlpi_name);
    return 0;
  };
  dl_iterate_phdr(add_path, &paths);
  for (const std::string& path : paths) {
    void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) continue;
    // The library that has the function stays open.
    if (void* address = dlsym(library, name)) return address;
    dlclose(library);
  }
  return nullptr;
}

}  // namespace

void* find_function(const char* name) {
  if (void* address = search_loaded_libraries(name)) return address;
  refuse(
      "no library in this process has ", name,
      ". Arrays on a GPU need the shared libraries of the CUDA runtime and of NCCL 2.13 or later. "
      "Import a PyTorch that was built with both, or load the modules of CUDA and NCCL.");
}

const Cuda& cuda() {
  static const Cuda functions;
  return functions;
}

const Nccl& nccl() {
  static const Nccl functions = [] {
    if (search_loaded_libraries("ncclCommInitRank") == nullptr) dlopen("libnccl.so.2", RTLD_NOW);
    return Nccl();
  }();
  return functions;
}

}  // namespace ringtrain::loaded
