#include <iostream>

#include "ringtrain/cli/commands.h"
#include "ringtrain/io/output_file.h"
#include "ringtrain/report/run_history.h"

namespace ringtrain {

int report_command(const Arguments& arguments) {
  std::vector<std::string> folders;
  Arguments more_folders;
  Path page;
  Flags flags("report",
              "Writes one self-contained HTML page about one or several runs, and prints its path.",
              "ringtrain report --report_file=rates.html runs/*");
  flags.add("output_dir", folders,
            "Output folder of a training run; repeat the flag for more than one");
  flags.add("report_file", page, "HTML file to write")
      .by_default("report.html in the run's folder, or here for several runs");
  flags.take_rest(more_folders, "FOLDER...");
  flags.parse(arguments);
  for (const std::string& word : more_folders) {
    if (word.starts_with("--") && word != "--") refuse("put ", word, " before the folders.");
    if (word != "--") folders.push_back(word);
  }
  if (folders.empty()) refuse("name the folders of the runs to report on.");

  const std::vector<RunHistory> runs(folders.begin(), folders.end());
  if (page.empty()) page = (folders.size() == 1 ? Path(folders[0]) : Path()) / "report.html";
  prepare_to_write(page);
  write_file(page, run_page(runs));
  std::cout << page.string() << '\n';
  return exit_done;
}

}  // namespace ringtrain
