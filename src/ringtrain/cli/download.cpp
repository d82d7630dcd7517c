#include <iostream>

#include "ringtrain/checkpoint/hugging_face/pretrained.h"
#include "ringtrain/cli/commands.h"

namespace ringtrain {

int download_command(const Arguments& arguments) {
  Flags flags("download",
              "Fetches models from the Hugging Face hub into its cache, and prints their folders. "
              "Run it on a "
              "login node if the compute nodes have no network.",
              "ringtrain download HuggingFaceTB/SmolLM2-135M");
  Arguments names;
  flags.take_rest(names, "MODEL...");
  flags.parse(arguments);
  std::erase(names, "--");
  if (names.empty()) refuse("name the model to download, as in HuggingFaceTB/SmolLM2-135M.");
  Log log;
  for (const std::string& name : names) {
    std::cout << Pretrained::find(name, /*download=*/true, log).folder.string() << '\n';
  }
  return exit_done;
}

}  // namespace ringtrain
