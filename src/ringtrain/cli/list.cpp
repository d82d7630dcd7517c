#include <iomanip>
#include <iostream>

#include "ringtrain/cli/commands.h"
#include "ringtrain/cli/shared_flags.h"
#include "ringtrain/data/problems/problems.h"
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
    std::cout << "  " << std::left << std::setw(31) << name << ' ' << registry.at(name).summary
              << '\n';
  }
  std::cout << '\n';
}

}  // namespace

int list_command(const Arguments& arguments) {
  std::string set;
  Flags flags("list", "Lists what can be chosen by name.",
              "ringtrain list --hparams_set=transformer_small");
  flags.add("hparams_set", set, "Print this set's values instead");
  Path usr_dir;
  add_usr_dir_flag(flags, usr_dir);
  flags.parse(arguments);
  load_usr_dir(usr_dir);
  register_if_file(set);

  if (!set.empty()) {
    for (const auto& [name, value] : hparams_sets().at(set).hparams.values()) {
      std::cout << name << '=' << to_string(value) << '\n';
    }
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
