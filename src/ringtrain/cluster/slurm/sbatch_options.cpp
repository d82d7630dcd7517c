#include "ringtrain/cluster/slurm/sbatch_options.h"

#include <algorithm>
#include <ranges>

#include "ringtrain/core/environment.h"
#include "ringtrain/core/text.h"

namespace ringtrain {

std::optional<std::string> SbatchOption::in(const Arguments& options) const {
  for (const std::string& word : std::views::reverse(options)) {
    if (word == name) return "";
    if (word.starts_with(name + '=')) return word.substr(name.size() + 1);
    if (!letter.empty() && word.starts_with(letter)) return word.substr(letter.size());
  }
  return variable != nullptr ? environment(variable) : std::nullopt;
}

bool asks_for_whole_nodes(const Arguments& options) {
  // With --exclusive=user, a job gets only the CPUs that it asks for.
  const auto exclusive = SbatchOption{"--exclusive", "", "SBATCH_EXCLUSIVE"}.in(options);
  return exclusive && exclusive != "user" && exclusive != "mcs";
}

Arguments requested_partitions(const Arguments& options) {
  const auto list = SbatchOption{"--partition", "-p", "SBATCH_PARTITION"}.in(options);
  return list ? split(*list, ',') : Arguments();
}

Arguments ask_slurm(Arguments command, const Arguments& options) {
  if (!find_program(command[0])) return {};
  if (const auto clusters = SbatchOption{"--clusters", "-M", "SBATCH_CLUSTERS"}.in(options)) {
    command.insert(command.begin() + 1, "--clusters=" + *clusters);
  }
  const ProcessResult answer = run_to_completion(command);
  return answer.status == 0 ? split(answer.output, '\n') : Arguments();
}

std::vector<Arguments> describe_nodes(const Arguments& fields, const Arguments& options) {
  const Arguments names = requested_partitions(options);
  std::vector<Arguments> kinds;
  for (const std::string& line :
       ask_slurm({"sinfo", "--all", "--noheader", "--exact", "--format=%P|" + join(fields, "|")},
                 options)) {
    const Arguments columns = split(line, '|');
    if (columns.size() != 1 + fields.size()) continue;
    // sinfo adds a star to the name of the default partition.
    const std::string name = columns[0].substr(0, columns[0].find('*'));
    if (names.empty() ? name == columns[0] : std::ranges::count(names, name) == 0) continue;
    kinds.emplace_back(columns.begin() + 1, columns.end());
  }
  return kinds;
}

}  // namespace ringtrain
