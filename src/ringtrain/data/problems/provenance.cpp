#include "ringtrain/data/problems/provenance.h"

#include <algorithm>
#include <fstream>

#include "ringtrain/data/dataset.h"
#include "ringtrain/io/checksum.h"
#include "ringtrain/io/file_list.h"
#include "ringtrain/io/json.h"

namespace ringtrain {
namespace {

/// A hash of the files' sizes and first bytes, or null if they cannot be read. Every start of a run
/// computes it, so it covers only a part of a large corpus.
Json digest_of(const std::string& flag, const Path& files, Subfolders subfolders) {
  constexpr size_t max_bytes = 16 << 20;
  try {
    const std::vector<Path> paths = list_files(flag, files, subfolders);
    Checksum sum;
    for (const Path& path : paths) {
      const uintmax_t size = file_size(path);
      std::string head(std::min<uintmax_t>(size, max_bytes / paths.size()), '\0');
      if (!std::ifstream(path, std::ios::binary).read(head.data(), std::ssize(head))) return {};
      sum.add(concat(size, ' ')).add(head);
    }
    return sum.text();
  } catch (const std::exception&) {
    return {};
  }
}

Json sources_of(const std::string& problem, const DatagenSettings& settings) {
  Json sources = Json::object();
  for (const auto& [flag, value] : settings.given()) {
    const bool only_fetches = flag == "download" || flag == "mirror";
    if (!only_fetches && std::ranges::count(problems().at(problem).flags, flag) > 0)
      sources[flag]["value"] = value;
  }
  for (const auto& [flag, path] : settings.raw_files()) {
    if (sources.contains(flag))
      sources[flag]["digest"] = digest_of(flag, path, subfolders_for(problem));
  }
  // So that it compares equal to a record that was read back.
  return parse_json_or_null(to_text(sources));
}

}  // namespace

std::string describe_sources(const std::string& problem, const DatagenSettings& settings) {
  return to_text(sources_of(problem, settings));
}

void warn_if_made_from_other_sources(const std::string& problem, const DatagenSettings& settings,
                                     Log& log) {
  const Json wanted = sources_of(problem, settings);
  const Path path = dataset_path(settings.data_dir, problem);
  Json stored = parse_json_or_null(open_dataset(settings.data_dir, problem).sources);
  std::vector<std::string> differences;
  for (const auto& [flag, now] : wanted.items()) {
    if (!stored.is_object()) {
      differences = {"does not record which files it was made from"};
      break;
    }
    Json& then = stored[flag];
    // A file may have been moved, or deleted once the data set was made.
    const char* criterion = now.value("digest", Json()).is_null() ? "value" : "digest";
    if (!then.is_object()) {
      differences.push_back(concat("was made without --", flag));
    } else if (then[criterion] != now[criterion]) {
      differences.push_back(concat("was made from --", flag, '=', to_text(then["value"]),
                                   then["value"] == now["value"]
                                       ? ", which has changed since"
                                       : ", not " + to_text(now["value"])));
    }
  }
  if (differences.empty()) return;
  log.warn(path.string(), ' ', join(differences, ", and "),
           ".\n--generate_data keeps an existing data set. To train on what your flags name, give "
           "another --data_dir, or run 'ringtrain datagen'.");
}

}  // namespace ringtrain
