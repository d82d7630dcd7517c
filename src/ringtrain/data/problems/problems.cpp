#include "ringtrain/data/problems/problems.h"

#include <algorithm>

#include "ringtrain/core/quoting.h"
#include "ringtrain/data/dataset.h"
#include "ringtrain/data/problems/array_problem.h"
#include "ringtrain/data/problems/mnist_problem.h"
#include "ringtrain/data/problems/standard_problems.h"
#include "ringtrain/data/problems/text_problems.h"

namespace ringtrain {
namespace {

Registry<Problem> built_in_problems() {
  Registry<Problem> registry("problem");
  registry.add("image_mnist", mnist_problem("Handwritten digits, 28x28", mnist_source()));
  registry.add("image_fashion_mnist",
               mnist_problem("Ten kinds of clothing, 28x28", fashion_mnist_source()));
  registry.add("image_hdf5", array_problem());
  registry.add("translate_text", translation_problem());
  registry.add("languagemodel_text", language_model_problem());
  registry.add("translate_ende_wmt32k", translate_ende_wmt32k());
  registry.add("languagemodel_lm1b8k_packed", languagemodel_lm1b8k_packed());
  registry.add("algorithmic_reverse_decimal40", reverse_problem());
  return registry;
}

bool is_needed_file(const std::string& flag) {
  return flag.starts_with("train_") || flag == "dev_source" || flag == "dev_target";
}

void warn_of_unread_flags(const std::string& name, const Problem& problem,
                          const DatagenSettings& settings, Log& log) {
  std::vector<std::pair<std::string, bool>> flags{
      {"tmp_dir", !settings.tmp_dir.empty()},   {"download", settings.download},
      {"mirror", !settings.mirror.empty()},     {"vocab_size", settings.vocab_size != 0},
      {"encoding", !settings.encoding.empty()}, {"target_kind", settings.target_kind.has_value()}};
  for (const auto& [flag, path] : settings.raw_files()) flags.emplace_back(flag, !path.empty());
  for (const auto& [flag, given] : flags) {
    if (!given) continue;
    if (std::ranges::find(problem.flags, flag) == problem.flags.end()) {
      log.warn("--", flag, " has no effect on ", name, ".");
    } else if (flag == "mirror" && !settings.download) {
      log.warn("--mirror has no effect without --download.");
    }
  }
}

}  // namespace

Registry<Problem>& problems() {
  static Registry<Problem> registry = built_in_problems();
  return registry;
}

std::string command_that_generates(const std::string& problem, const Path& data_dir) {
  std::vector<std::string> words{"ringtrain", "datagen", "--problem=" + problem,
                                 "--data_dir=" + data_dir.string()};
  if (!problems().contains(problem)) return shell_words(words) + " --t2t_usr_dir=FOLDER";
  for (const std::string& flag : problems().at(problem).flags) {
    if (flag == "download") {
      words.emplace_back("--download");
    } else if (is_needed_file(flag)) {
      words.push_back(concat("--", flag, "=FILE"));
    }
  }
  return shell_words(words);
}

std::vector<std::pair<std::string, Path>> DatagenSettings::raw_files() const {
  return {{"train_source", train_source}, {"train_target", train_target},
          {"dev_source", dev_source},     {"dev_target", dev_target},
          {"train_text", train_text},     {"dev_text", dev_text},
          {"train_images", train_images}, {"dev_images", dev_images}};
}

void check_raw_files(const std::string& problem, const DatagenSettings& settings) {
  const std::vector<std::string>& read = problems().at(problem).flags;
  for (const auto& [flag, path] : settings.raw_files()) {
    if (std::ranges::count(read, flag) == 0) continue;
    if (path.empty() && is_needed_file(flag)) refuse(problem, " needs --", flag, "=FILE.");
    if (!path.empty() && !exists(path))
      refuse("--", flag, " names ", path.string(), ", which does not exist.");
  }
}

void generate_dataset(const std::string& problem, const DatagenSettings& settings, Log& log) {
  const Problem& definition = problems().at(problem);
  if (settings.data_dir.empty()) refuse("give the folder for the data set as --data_dir.");
  warn_of_unread_flags(problem, definition, settings, log);

  const Path path = dataset_path(settings.data_dir, problem);
  DatasetWriter writer(path);
  definition.generate(settings, writer, log);
  writer.commit();
  log.info("wrote ", path.string(), ": ", grouped(writer.size(SplitName::train)), " training and ",
           counted(writer.size(SplitName::dev), "dev example"), ", ",
           byte_size(static_cast<double>(file_size(path))));
}

}  // namespace ringtrain
