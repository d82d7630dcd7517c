#include "ringtrain/data/problems/problems.h"

#include <algorithm>
#include <ranges>

#include "ringtrain/core/quoting.h"
#include "ringtrain/data/dataset.h"
#include "ringtrain/data/problems/array_problem.h"
#include "ringtrain/data/problems/documents/documents_problem.h"
#include "ringtrain/data/problems/mnist_problem.h"
#include "ringtrain/data/problems/provenance.h"
#include "ringtrain/data/problems/standard_problems.h"
#include "ringtrain/data/problems/text_problems.h"
#include "ringtrain/io/file_list.h"
#include "ringtrain/io/hub.h"
#include "ringtrain/tokenizer/find_tokenizer.h"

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
  registry.add_replaceable(documents_problem_name, documents_problem());
  registry.add("translate_ende_wmt32k", translate_ende_wmt32k());
  registry.add("languagemodel_lm1b8k_packed", languagemodel_lm1b8k_packed());
  registry.add("algorithmic_reverse_decimal40", reverse_problem());
  return registry;
}

bool is_needed_file(const std::string& flag) {
  return (flag.starts_with("train_") && flag != "train_labels") || flag == "dev_source" ||
         flag == "dev_target";
}

bool takes_several_files(const std::string& flag) {
  return !flag.ends_with("_images") && !flag.ends_with("_labels");
}

bool uses_given_tokenizer(const Problem& problem, const DatagenSettings& settings) {
  return !settings.tokenizer.empty() && std::ranges::count(problem.flags, "tokenizer") > 0;
}

void fetch_tokenizer(const Problem& problem, const DatagenSettings& settings, Log& log) {
  if (!uses_given_tokenizer(problem, settings)) return;
  if (settings.vocab_size > 0) refuse("--tokenizer has its own size, so leave out --vocab_size.");
  if (settings.download) download_model(settings.tokenizer, ModelFiles::tokenizer, log);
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

void warn_of_unused_flags(const std::string& problem, const DatagenSettings& settings, Log& log) {
  for (const auto& [flag, value] : settings.given()) {
    if (flag == "download" && uses_given_tokenizer(problems().at(problem), settings)) continue;
    if (std::ranges::count(problems().at(problem).flags, flag) == 0) {
      log.warn("--", flag, " has no effect on ", problem, ".");
    } else if (flag == "mirror" && !settings.download) {
      log.warn("--mirror has no effect without --download.");
    }
  }
  for (const auto& [flag, path] : settings.replaced_files) {
    log.warn("--", flag, " is given more than once. Only the last counts, so ", path.string(),
             " is ignored.",
             takes_several_files(flag)
                 ? concat("\nFor several files, give one --", flag,
                          " with commas between them, a folder, or a pattern such as 'part-*'.")
                 : "");
  }
}

Subfolders subfolders_for(const std::string& problem) {
  return problem == documents_problem_name ? Subfolders::enter : Subfolders::refuse;
}

void keep_repeated_files(const std::string& problem, DatagenSettings& settings) {
  if (problem != documents_problem_name) return;
  for (const auto& [flag, path] : std::views::reverse(settings.replaced_files)) {
    if (!flag.ends_with("_text")) continue;
    Path& files = flag == "train_text" ? settings.train_text : settings.dev_text;
    files = concat(as_list_item(path), ',', as_list_item(files));
  }
  settings.replaced_files.clear();
}

void check_raw_files(const std::string& problem, const DatagenSettings& settings) {
  const std::vector<std::string>& read = problems().at(problem).flags;
  for (const auto& [flag, path] : settings.raw_files()) {
    if (std::ranges::count(read, flag) == 0) continue;
    if (path.empty() && is_needed_file(flag)) refuse(problem, " needs --", flag, "=FILE.");
    if (!path.empty()) list_files(flag, path, subfolders_for(problem));
  }
  // Compute nodes may have no network.
  Log log;
  fetch_tokenizer(problems().at(problem), settings, log);
  if (uses_given_tokenizer(problems().at(problem), settings)) find_tokenizer(settings.tokenizer);
}

void generate_dataset(const std::string& problem, const DatagenSettings& settings, Log& log) {
  const Problem& definition = problems().at(problem);
  if (settings.data_dir.empty()) refuse("give the folder for the data set as --data_dir.");
  warn_of_unused_flags(problem, settings, log);

  const Path path = dataset_path(settings.data_dir, problem);
  fetch_tokenizer(definition, settings, log);
  if (definition.write)
    return definition.write(settings, path, describe_sources(problem, settings), log);
  DatasetWriter writer(path);
  definition.generate(settings, writer, log);
  if (writer.shuffles())
    log.info("shuffling ", counted(writer.size(SplitName::train), "training example"));
  writer.commit(describe_sources(problem, settings));
  log.info("wrote ", path.string(), ": ", grouped(writer.size(SplitName::train)), " training and ",
           counted(writer.size(SplitName::dev), "dev example"), ", ",
           byte_size(static_cast<double>(file_size(path))));
}

}  // namespace ringtrain
