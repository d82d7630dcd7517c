#include "ringtrain/io/download.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <vector>

#include "ringtrain/core/error.h"
#include "ringtrain/io/input_stream.h"

namespace ringtrain {
namespace {

constexpr const char* cure =
    "\nName another --mirror, or fetch the files on a machine with a network and give --tmp_dir.";

bool run_curl(std::vector<std::string> arguments) {
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  pid_t child = 0;
  errno = posix_spawnp(&child, pointers[0], nullptr, nullptr, pointers.data(), environ);
  if (errno != 0) fail("--download needs curl, which cannot be run: ", system_reason(), ".");
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) fail("cannot wait for curl: ", system_reason(), ".");
  }
  return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

bool has_checksum(const Path& path, uint64_t expected) {
  try {
    return content_checksum(path) == expected;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

void download(const std::string& url, const Path& destination,
              std::optional<uint64_t> expected_checksum) {
  AtomicFile file(destination);
  const AtomicFile complaints(destination.string() + ".log");  // Never committed, so removed.
  const bool fetched =
      run_curl({"curl", "--fail", "--silent", "--show-error", "--location", "--globoff", "--retry",
                "2", "--connect-timeout", "30", "--speed-time", "60", "--stderr",
                complaints.temporary(), "--output", file.temporary(), "--url", url});
  if (!fetched) {
    const std::string reason =
        exists(complaints.temporary()) ? read_file(complaints.temporary()) : "curl failed";
    fail("cannot download ", url, " to ", destination.string(), ": ", trim(reason), cure);
  }
  if (expected_checksum && !has_checksum(file.temporary(), *expected_checksum)) {
    fail(url, " is cut short or is another file: its checksum is wrong.", cure);
  }
  file.commit();
}

}  // namespace ringtrain
