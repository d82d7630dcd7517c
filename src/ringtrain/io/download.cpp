#include "ringtrain/io/download.h"

#include "ringtrain/core/error.h"
#include "ringtrain/core/process.h"
#include "ringtrain/io/input_stream.h"

namespace ringtrain {
namespace {

constexpr const char* fix =
    "\nName another --mirror, or fetch the files on a machine with a network and give --tmp_dir.";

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
  if (!find_program("curl")) fail("--download needs curl, which is not in PATH. Install it.");
  AtomicFile file(destination);
  const ProcessResult curl =
      run_process({"curl", "--fail", "--silent", "--show-error", "--location", "--globoff",
                   "--retry", "2", "--connect-timeout", "30", "--speed-time", "60", "--output",
                   file.temporary(), "--url", url});
  if (curl.status != 0) {
    fail("cannot download ", url, " to ", destination.string(), ": ", trim(curl.errors), fix);
  }
  if (expected_checksum && !has_checksum(file.temporary(), *expected_checksum)) {
    fail(url, " is cut short or is another file: its checksum is wrong.", fix);
  }
  file.commit();
}

}  // namespace ringtrain
