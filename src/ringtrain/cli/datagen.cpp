#include <iostream>

#include "ringtrain/cli/commands.h"
#include "ringtrain/cli/shared_flags.h"
#include "ringtrain/data/dataset.h"
#include "ringtrain/job/launcher.h"
#include "ringtrain/usr/usr_dir.h"

namespace ringtrain {

int datagen_command(const Arguments& arguments) {
  std::string problem;
  DatagenSettings settings;
  Flags flags("datagen", "Converts raw files into a data set for training, and prints its path.",
              "ringtrain datagen --problem=image_mnist --tmp_dir=raw --data_dir=data --download");
  flags.group("Data set");
  flags.add("problem", problem, "Data set to generate; 'ringtrain list' shows the names")
      .required();
  add_data_dir_flag(flags, settings.data_dir);
  Path usr_dir;
  add_usr_dir_flag(flags, usr_dir);
  flags.group("Raw data");
  add_raw_data_flags(flags, settings);
  flags.parse(with_text_files_joined(arguments));
  keep_repeated_files(problem, settings);
  if (detect_launcher().rank != 0) return exit_done;  // One writer is enough.

  load_usr_dir(usr_dir);
  Log log;
  generate_dataset(problem, settings, log);
  std::cout << dataset_path(settings.data_dir, problem).string() << '\n';
  return exit_done;
}

}  // namespace ringtrain
