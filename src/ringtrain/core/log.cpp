#include "ringtrain/core/log.h"

#include <unistd.h>

#include <cstdio>
#include <filesystem>

#include "ringtrain/core/environment.h"
#include "ringtrain/core/quoting.h"

namespace ringtrain {
namespace {

// One write, so that lines from several ranks do not interleave.
void write_at_once(const std::string& text) { std::fwrite(text.data(), 1, text.size(), stderr); }

// mpirun gives its ranks a pipe, and copies what comes through to its own standard error.
bool mpirun_is_at_a_terminal() {
  if (!environment("OMPI_COMM_WORLD_RANK")) return false;
  std::error_code unreadable;
  const std::string target =
      std::filesystem::read_symlink(concat("/proc/", getppid(), "/fd/2"), unreadable);
  return target.starts_with("/dev/pts/") || target.starts_with("/dev/tty");
}

bool is_interactive_terminal() {
  if (const auto wanted = environment("RINGTRAIN_PROGRESS")) return *wanted == "bar";
  return environment("TERM") != "dumb" && (isatty(STDERR_FILENO) != 0 || mpirun_is_at_a_terminal());
}

}  // namespace

Log::Log(bool speaks) : speaks_(speaks), interactive_(speaks && is_interactive_terminal()) {}

void print_diagnostic(std::string_view message) {
  std::vector<std::string> lines = split(message, '\n');
  for (std::string& line : lines) line = printable(replaced(line, '\t', " "));
  write_at_once(concat("ringtrain: ", join(lines, "\n           "), '\n'));
}

void Log::status(std::string_view text) {
  if (text.empty() ? !status_shown_ : !interactive()) return;
  write_at_once(concat("\r\033[K", printable(text)));
  status_shown_ = !text.empty();
}

void Log::line(std::string_view message) {
  status("");
  print_diagnostic(message);
}

}  // namespace ringtrain
