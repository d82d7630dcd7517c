#include "ringtrain/checkpoint/weight_source.h"

#include "ringtrain/comm/agreement.h"

namespace ringtrain {

std::unique_ptr<WeightSource> open_on_first_rank(
    Communicator& communicator, const std::function<std::unique_ptr<WeightSource>()>& open) {
  std::unique_ptr<WeightSource> source;
  on_first_rank(communicator, "opening the weights", [&] { source = open(); });
  return source;
}

void load_weights(const WeightSource* source, const Replica& replica, Communicator& communicator) {
  for (const Parameter* parameter : replica.parameters().trained_and_frozen()) {
    std::vector<float> values;
    const auto read = [&] {
      values = source->read(*parameter);
      return values.empty() ? "" : "found";
    };
    if (ask_first_rank(communicator, "reading " + parameter->name, read).empty()) continue;
    values.resize(parameter->shape.elements());
    communicator.broadcast(values, 0, parameter->name);
    parameter->write(replica.backend(), values);
  }
  replica.parameters().round_weights(replica.backend());
}

}  // namespace ringtrain
