#include "ringtrain/parallel/array_collector.h"

#include <algorithm>

#include "ringtrain/core/integers.h"
#include "ringtrain/device/transfer.h"

namespace ringtrain {

ArrayCollector::ArrayCollector(Backend& backend, Communicator& communicator,
                               std::vector<Array> arrays)
    : backend_(backend),
      communicator_(communicator),
      arrays_(std::move(arrays)),
      remote_(arrays_.size()) {
  for (Array& array : arrays_) {
    std::erase_if(array.parts, [](const ArrayPart& part) { return part.values.elements() == 0; });
  }
  list_remote_parts();
  if (communicator.rank() == 0) plan_ring();
}

// Only rank 0 needs the lists, and an all-gather of them would grow with the square of the ranks.
void ArrayCollector::list_remote_parts() {
  constexpr const char* label = "listing the shards";
  std::vector<int64_t> list;
  std::vector<int64_t> length(1);
  if (communicator_.rank() > 0) {
    for (int64_t index = 0; index < std::ssize(arrays_); ++index) {
      for (const auto& [first, values] : arrays_[index].parts) {
        list.insert(list.end(), {index, first, values.elements()});
      }
    }
    length[0] = std::ssize(list);
    communicator_.sendrecv(as_array(length), 0, {}, 0, label);
    return communicator_.sendrecv(as_array(list), 0, {}, 0, label);
  }
  for (int rank = 1; rank < communicator_.size(); ++rank) {
    communicator_.sendrecv({}, rank, as_array(length), rank, label);
    list.resize(length[0]);
    communicator_.sendrecv({}, rank, as_array(list), rank, label);
    for (size_t at = 0; at < list.size(); at += 3) {
      remote_.at(list[at]).push_back({rank, list[at + 1], list[at + 2]});
    }
  }
  for (size_t index = 0; index < arrays_.size(); ++index) {
    int64_t given = 0;
    for (const ArrayPart& part : arrays_[index].parts) given += part.values.elements();
    for (const RemotePart& part : remote_[index]) given += part.count;
    require(given == arrays_[index].shape.elements(), "the ranks hold ", given, " values of ",
            arrays_[index].name, ", which is ", arrays_[index].shape);
  }
}

bool ArrayCollector::is_all_here(size_t index) const {
  return remote_[index].empty() && arrays_[index].parts.size() == 1;
}

void ArrayCollector::plan_ring() {
  constexpr int64_t max_elements = int64_t{512} << 20;
  int64_t total = 0;
  for (size_t index = 0; index < arrays_.size(); ++index) {
    const int64_t count = is_all_here(index) ? 0 : arrays_[index].shape.elements();
    ring_places_.push_back({0, count});
    ring_elements_ = std::max(ring_elements_, count);
    total += count;
  }
  ring_elements_ = std::max(ring_elements_, std::min(total / 4, max_elements));
  int64_t end = 0;
  for (FlatRange& place : ring_places_) {
    const bool wraps = place.count > 0 && end % ring_elements_ + place.count > ring_elements_;
    place.offset = wraps ? round_up(end, ring_elements_) : end;
    end = place.end();
  }
}

int64_t ArrayCollector::snapshot_bytes() const {
  int64_t elements = ring_elements_;
  for (const Array& array : arrays_) {
    for (const ArrayPart& part : array.parts) elements += part.values.elements();
  }
  return elements * static_cast<int64_t>(sizeof(float));
}

Tensor ArrayCollector::allocate(int64_t elements) {
  return {host_memory_.allocate(elements * sizeof(float)), DType::fp32, {elements}};
}

void ArrayCollector::reserve_snapshot() {
  snapshot_ = allocate(snapshot_bytes() / static_cast<int64_t>(sizeof(float)));
  int64_t used = ring_elements_;
  for (const Array& array : arrays_) {
    std::vector<Tensor>& copies = copies_.emplace_back();
    for (const ArrayPart& part : array.parts) {
      copies.push_back(snapshot_.slice(used, part.values.shape()));
      used += part.values.elements();
    }
  }
  toucher_ = std::jthread([values = snapshot_.data<float>(), used](const std::stop_token& stop) {
    constexpr int64_t per_page = 1024;
    for (int64_t at = 0; at < used && !stop.stop_requested(); at += per_page) values[at] = 0;
  });
}

void ArrayCollector::take_snapshot() {
  toucher_ = {};
  for (size_t index = 0; index < arrays_.size(); ++index) {
    for (size_t part = 0; part < copies_[index].size(); ++part) {
      read_tensor(backend_, arrays_[index].parts[part].values, copies_[index][part].raw());
    }
    communicator_.keep_alive();
  }
  uses_snapshot_ = true;
}

Tensor ArrayCollector::on_host(size_t index, size_t part) {
  if (uses_snapshot_) return copies_[index][part];
  const Tensor& values = arrays_[index].parts[part].values;
  if (is_on_host()) return values;
  Tensor copy = allocate(values.elements());
  read_tensor(backend_, values, copy.raw());
  return copy;
}

Tensor ArrayCollector::collect(size_t index) {
  const auto& [name, shape, parts] = arrays_[index];
  const std::string label = "collecting " + name;
  if (communicator_.rank() > 0) {
    for (size_t part = 0; part < parts.size(); ++part) {
      communicator_.sendrecv(on_host(index, part), 0, {}, 0, label);
    }
    return {};
  }
  if (is_all_here(index)) return on_host(index, 0).reshaped(shape);
  const Tensor whole = uses_snapshot_ ? snapshot_.slice(ring_places_[index].offset % ring_elements_,
                                                        {shape.elements()})
                                      : allocate(shape.elements());
  for (size_t part = 0; part < parts.size(); ++part) {
    const Tensor own = on_host(index, part);
    std::copy_n(own.data<float>(), own.elements(), whole.data<float>() + parts[part].first);
  }
  for (const auto& [rank, first, count] : remote_[index]) {
    communicator_.sendrecv({}, rank, whole.slice(first, {count}), rank, label);
  }
  return whole.reshaped(shape);
}

}  // namespace ringtrain
