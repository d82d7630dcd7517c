#include "ringtrain/parallel/state_collector.h"

namespace ringtrain {

std::vector<float> StateCollector::next() {
  const Parameter& parameter = parameters_.all().at(taken_ / state_.names().size());
  const std::string& name = state_.names()[taken_++ % state_.names().size()];
  std::vector<float> values = state_.read(name, parameter);
  if (is_sharded()) {
    // One rank has each value and the others have zeros. Summing them as integers keeps every bit.
    communicator_.allreduce(Tensor::borrow(values.data(), DType::int32, {std::ssize(values)}),
                            concat("collecting the ", name, " of ", parameter.name));
  }
  return values;
}

void StateCollector::finish() {
  while (is_sharded() && taken_ < parameters_.all().size() * state_.names().size()) next();
  taken_ = 0;
}

bool StateCollector::is_sharded() const {
  return state_.ranges().front().count < parameters_.weights().elements();
}

}  // namespace ringtrain
