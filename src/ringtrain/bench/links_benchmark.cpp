#include "ringtrain/bench/links_benchmark.h"

#include "ringtrain/core/clock.h"
#include "ringtrain/health/survey.h"
#include "ringtrain/io/output_file.h"

namespace ringtrain {
namespace {

constexpr const char* json_name = "links.json";
constexpr const char* page_name = "links.html";
constexpr const char* exclude_name = "exclude.txt";

}  // namespace

LinksResult benchmark_links(const LinksSettings& settings, Communicator& communicator) {
  const Stopwatch watch;
  const std::string precision(name_of(settings.device.compute_type()));
  refuse_disagreement(communicator, {{"--rounds", concat(settings.diagnosis.rounds)},
                                     {"--tolerance", shortest(settings.diagnosis.tolerance)},
                                     {"--precision", precision}});
  on_first_rank(communicator, "checking the files", [&] {
    if (settings.output_dir.empty()) return;
    for (const char* name : {json_name, page_name, exclude_name}) {
      prepare_to_write(settings.output_dir / name);
    }
  });
  Log log(communicator.rank() == 0);
  const OpenDevice device = open_unchecked_device(settings.device, communicator, log);
  return {.diagnosis =
              survey_job(device, settings.device.compute_type(), settings.diagnosis, communicator),
          .settings = settings.diagnosis,
          .precision = precision,
          .date = date_and_time(),
          .seconds = watch.seconds()};
}

void save_links(const LinksResult& result, const LinksSettings& settings,
                Communicator& communicator) {
  on_first_rank(communicator, "writing the results", [&] {
    if (settings.output_dir.empty()) return;
    write_file(settings.output_dir / json_name, result.json() + '\n');
    write_file(settings.output_dir / page_name, result.html());
    write_file(settings.output_dir / exclude_name, exclude_list(result.suspects) + '\n');
    Log().info("wrote ", (settings.output_dir / page_name).string(), ", ", json_name, " and ",
               exclude_name);
  });
}

}  // namespace ringtrain
