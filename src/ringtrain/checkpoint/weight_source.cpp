#include "ringtrain/checkpoint/weight_source.h"

#include <algorithm>
#include <array>

#include "ringtrain/comm/agreement.h"

namespace ringtrain {

std::unique_ptr<WeightSource> open_on_first_rank(
    Communicator& communicator, const std::function<std::unique_ptr<WeightSource>()>& open) {
  std::unique_ptr<WeightSource> source;
  on_first_rank(communicator, "opening the weights", [&] { source = open(); });
  return source;
}

void spread_array(std::span<const float> values, int64_t elements, std::span<const ArrayPart> parts,
                  Backend& backend, Communicator& communicator, const std::string& label) {
  // In pieces, because a rank that keeps a shard may have no room for a whole embedding.
  constexpr int64_t max_piece = int64_t{4} << 20;
  std::vector<float> piece;
  for (int64_t first = 0; first < elements; first += max_piece) {
    piece.resize(std::min(max_piece, elements - first));
    if (communicator.rank() == 0) std::copy_n(&values[first], piece.size(), piece.begin());
    communicator.broadcast(piece, 0, label);
    for (const ArrayPart& part : parts) part.write(backend, first, piece);
  }
}

void load_weights(const WeightSource* source, const Replica& replica, Communicator& communicator) {
  for (const Parameter* parameter : replica.parameters().trained_and_frozen()) {
    std::vector<float> values;
    const auto read = [&] {
      values = source->read(*parameter);
      return values.empty() ? "" : "found";
    };
    if (ask_first_rank(communicator, "reading " + parameter->name, read).empty()) continue;
    spread_array(values, parameter->shape.elements(), std::array{parameter->kept()},
                 replica.backend(), communicator, parameter->name);
  }
  replica.parameters().round_weights(replica.backend());
}

}  // namespace ringtrain
