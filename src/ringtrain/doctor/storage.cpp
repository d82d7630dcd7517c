#include <unistd.h>

#include "ringtrain/core/environment.h"
#include "ringtrain/doctor/checks.h"
#include "ringtrain/job/launcher.h"

namespace ringtrain {
namespace {

/// If the folder does not exist yet, its nearest existing parent is tested, so that nothing is left
/// behind.
Path existing_part(const Path& output_dir) {
  std::error_code unreadable;
  Path folder = output_dir.empty() ? std::filesystem::current_path() : absolute(output_dir);
  while (!exists(folder, unreadable) && folder.has_relative_path()) folder = folder.parent_path();
  return folder;
}

class Probe {
 public:
  /// Writes it as a checkpoint is written: synced, and then renamed.
  explicit Probe(Path path) : path_(std::move(path)) { write_file(path_, content()); }
  Probe(const Probe&) = delete;
  Probe& operator=(const Probe&) = delete;
  ~Probe() {
    std::error_code ignored;
    std::filesystem::remove(path_, ignored);
  }

  static bool is_whole(const Path& path) {
    std::error_code unreadable;
    return is_regular_file(path, unreadable) && access(path.c_str(), R_OK) == 0 &&
           read_file(path) == content();
  }

 private:
  static std::string content() { return std::string(size_t{64} << 10, 'r'); }

  Path path_;
};

}  // namespace

Findings check_storage(const Path& output_dir, Communicator& communicator) {
  const Path folder = existing_part(output_dir);
  const std::string name = concat(".ringtrain-doctor-", host_name(), "-", getpid());
  std::optional<Probe> probe;
  std::error_code unreadable;
  const bool is_folder = is_directory(folder, unreadable);
  std::string reason = "it is not a folder";
  try {
    if (is_folder) probe.emplace(folder / name);
  } catch (const Error& error) {
    const std::string cause = Finding::from_message(Verdict::failure, error.what()).message;
    // Drop the file's name, which differs between ranks.
    reason = cause.substr(cause.rfind(": ") + 2);
  }
  const std::string first = communicator.allgather(probe ? name : "", "writing a file")[0];
  const bool shared = first.empty() || Probe::is_whole(folder / first);
  communicator.barrier("reading rank 0's file");

  // The user may not mean to train in the current folder.
  const Verdict fault = output_dir.empty() ? Verdict::warning : Verdict::failure;
  if (!probe) {
    return {{fault, concat("cannot write in ", folder.string(), ": ", reason),
             "Check its permissions, free space and quota, or give another --output_dir."}};
  }
  if (!shared) {
    return {{fault,
             concat("what ", describe_rank(0, communicator.hosts()[0]), " wrote in ",
                    folder.string(), " cannot be read back"),
             "Give an --output_dir on a file system that all nodes share."}};
  }
  return {ok_finding("wrote, synced, renamed and read a file in ", folder.string())};
}

Findings check_free_disk(const Path& output_dir, double min_bytes) {
  if (min_bytes == 0) return {};
  const Path folder = existing_part(output_dir);
  std::error_code error;
  const auto free = static_cast<double>(space(folder, error).available);
  if (error) {
    return {{Verdict::failure,
             concat("cannot read the free space of ", folder.string(), ": ", error.message()),
             "Check that its file system is mounted."}};
  }
  if (free >= min_bytes)
    return {ok_finding(folder.string(), " has at least ", byte_size(min_bytes), " free")};
  return {{Verdict::failure,
           concat(folder.string(), " has ", byte_size(free), " free, but min_free_disk is ",
                  byte_size(min_bytes)),
           "Delete files there, or give another --output_dir."}};
}

}  // namespace ringtrain
