#include <unistd.h>

#include <iomanip>
#include <iostream>

#include "ringtrain/cli/commands.h"
#include "ringtrain/cli/shared_flags.h"
#include "ringtrain/cli/unread_hparams.h"
#include "ringtrain/core/quoting.h"
#include "ringtrain/data/problems/problems.h"
#include "ringtrain/io/json.h"
#include "ringtrain/models/ranges.h"
#include "ringtrain/models/workloads.h"
#include "ringtrain/usr/settings_files.h"
#include "ringtrain/usr/usr_dir.h"

namespace ringtrain {
namespace {

template <class Entry>
void print_names(std::string_view heading, const Registry<Entry>& registry) {
  std::cout << heading << ":\n";
  for (const std::string& name : registry.names()) {
    std::cout << "  " << std::left << std::setw(31) << printable(name) << ' '
              << printable(registry.at(name).summary) << '\n';
  }
  std::cout << '\n';
}

void print_set(const HParamsSet& set, bool as_json) {
  Log log;
  std::optional<std::set<std::string>> unread;
  try {
    unread = unread_hparams(set);
  } catch (const InputError& error) {
    log.warn("cannot tell which values this set never reads, because ", error.what());
  }
  if (as_json) {
    std::cout << to_text({{"model", set.model},
                          {"hparams", json_of(set.hparams.values())},
                          {"unread", unread ? Json(*unread) : Json()}})
              << '\n';
    return;
  }
  // Scripts parse the name=value lines, so those get their marks only on a terminal.
  const bool marks_lines = isatty(STDOUT_FILENO) != 0;
  for (const auto& [name, value] : set.hparams.values()) {
    const std::string line = printable(concat(name, '=', to_string(value)));
    const bool is_marked = marks_lines && unread && unread->contains(name);
    std::cout << (is_marked ? concat(std::left, std::setw(54), line, "  # never read") : line)
              << '\n';
  }
  if (marks_lines || !unread || unread->empty()) return;
  std::cout << std::flush;
  log.info("this set never reads these values:\n",
           join(std::vector(unread->begin(), unread->end()), "\n"));
}

}  // namespace

int list_command(const Arguments& arguments) {
  std::string set;
  bool json = false;
  Flags flags("list",
              "Lists the problems, models, hyperparameter sets, ranges and benchmark workloads.",
              "ringtrain list --hparams_set=transformer_small");
  flags.add(
      "hparams_set", set,
      "Print the values of this hyperparameter set instead, and say which of them it never reads");
  flags.add("json", json, "Print that set as one JSON object");
  Path usr_dir;
  add_usr_dir_flag(flags, usr_dir);
  flags.parse(arguments);
  if (json && set.empty()) refuse("--json prints one set, so it needs --hparams_set=NAME.");
  load_usr_dir(usr_dir);
  register_if_file(set);

  if (!set.empty()) {
    print_set(hparams_sets().at(set), json);
    return exit_done;
  }
  print_names("Problems", problems());
  print_names("Models", models());
  print_names("Hyperparameter sets", hparams_sets());
  print_names("Hyperparameter ranges", hparams_ranges());
  std::cout << "Benchmark workloads:\n  " << join(workloads().names(), "\n  ") << '\n';
  return exit_done;
}

}  // namespace ringtrain
