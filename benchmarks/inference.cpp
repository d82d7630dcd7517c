// ringtrain's side of benchmarks/inference. It does what peers/hf_inference.py does, and prints the
// same JSON.
#include <algorithm>
#include <iostream>
#include <numeric>

#include "ringtrain/checkpoint/trained_model.h"
#include "ringtrain/comm/run.h"
#include "ringtrain/core/clock.h"
#include "ringtrain/core/registration.h"
#include "ringtrain/core/statistics.h"
#include "ringtrain/decode/search.h"
#include "ringtrain/io/json.h"

namespace ringtrain {
namespace {

using IdLists = std::vector<std::vector<int32_t>>;

void time_and_print(const Json& task, const std::function<IdLists()>& work) {
  std::vector<double> seconds;
  IdLists tokens;
  for (int repeat = 0; repeat < task["repeats"]; ++repeat) {
    const Stopwatch watch;
    tokens = work();
    seconds.push_back(watch.seconds());
  }
  std::vector<int64_t> sums;
  for (const auto& ids : tokens) sums.push_back(std::reduce(ids.begin(), ids.end(), int64_t{0}));
  std::cout << to_text({{"step_seconds", median(seconds)},
                        {"fastest_step_seconds", std::ranges::min(seconds)},
                        {"id_sums", sums}})
            << '\n';
}

void run_task(const Json& task, Communicator& world) {
  Log log(false);
  const FoundCheckpoint found =
      find_trained_model({.pretrained = task["model"], .download = true}, world, log);
  const auto tokenizer = load_tokenizer(read_vocabulary(found));
  const std::vector<std::string> texts = task["texts"];
  const auto encode = [&] {
    IdLists all;
    for (const std::string& text : texts) all.push_back(tokenizer->encode(text));
    return all;
  };
  if (!task.contains("new_tokens")) return time_and_print(task, encode);

  std::vector<Request> requests;
  for (std::vector<int32_t>& prompt : encode()) {
    prompt.resize(task["prompt_tokens"]);
    requests.push_back({.tokens = prompt});
  }
  TrainedModel model(found, {.device = DevicePreference::cpu}, world, log);
  SearchSettings settings{.extra_length = task["new_tokens"]};
  settings.special = {.end = -1, .first_in_text = 0};  // No token ends a text early.
  time_and_print(task, [&] {
    IdLists all;
    const auto& features = std::get<TextFeatures>(found.state.features);
    for (const auto& best : search(*model.replica, features, requests, settings)) {
      all.push_back(best[0].tokens);
    }
    return all;
  });
}

}  // namespace
}  // namespace ringtrain

int main(int count, char** arguments) {
  using namespace ringtrain;
  return run([&](Communicator& world) {
    if (count != 2) refuse("give the path of a task's JSON file.");
    Registration::run_all();
    run_task(Json::parse(read_file(arguments[1])), world);
  });
}
