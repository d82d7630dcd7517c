#include "ringtrain/data/external_shuffle.h"

#include <algorithm>
#include <cstring>
#include <queue>
#include <utility>

#include "ringtrain/core/text.h"

namespace ringtrain {

ExternalShuffle::ExternalShuffle(Path scratch, int64_t max_in_order, size_t memory_bytes)
    : scratch_(std::move(scratch)), max_in_order_(max_in_order), memory_bytes_(memory_bytes) {}

void ExternalShuffle::add(std::string record) {
  ++count_;
  held_bytes_ += sizeof(Entry) + record.size();
  held_.push_back({random_.below(UINT64_MAX), std::move(record)});
  if (held_bytes_ >= memory_bytes_) append_run();
}

void ExternalShuffle::append_run() {
  if (runs_.empty()) {
    file_.open(scratch_, std::ios::in | std::ios::out | std::ios::trunc | std::ios::binary);
    check_file();
    remove(scratch_);  // The space is then freed however the process ends.
  }
  const int64_t start = runs_.empty() ? 0 : runs_.back().end;
  write_held(start);
  runs_.push_back({.next = start, .end = file_.tellp(), .is_sorted = shuffles()});
}

void ExternalShuffle::write_held(int64_t offset) {
  if (shuffles()) std::ranges::stable_sort(held_, {}, &Entry::key);
  file_.seekp(offset);
  for (const auto& [key, record] : held_) {
    const Header header{key, record.size()};
    file_.write(reinterpret_cast<const char*>(&header), sizeof header) << record;
  }
  file_.flush();
  check_file();
  held_.clear();
  held_bytes_ = 0;
}

std::string_view ExternalShuffle::read(Run& run, size_t bytes) {
  if (run.buffer.size() - run.used < bytes) {
    // A new string, so that one long record does not keep its memory for the rest of the merge.
    run.buffer = run.buffer.substr(std::exchange(run.used, 0));
    const size_t kept = run.buffer.size();
    const auto wanted = static_cast<int64_t>(std::max(bytes - kept, memory_bytes_ / runs_.size()));
    const int64_t count = std::min(wanted, run.end - run.next);
    run.buffer.resize(kept + count);
    file_.seekg(run.next).read(&run.buffer[kept], count);
    check_file();
    run.next += count;
  }
  run.used += bytes;
  return std::string_view(run.buffer).substr(run.used - bytes, bytes);
}

std::optional<ExternalShuffle::Header> ExternalShuffle::read_header(Run& run) {
  if (run.next == run.end && run.used == run.buffer.size()) return std::nullopt;
  Header header{};
  std::memcpy(&header, read(run, sizeof header).data(), sizeof header);
  return header;
}

void ExternalShuffle::drain(const std::function<void(std::string_view)>& use) {
  if (runs_.empty()) {
    if (shuffles()) std::ranges::stable_sort(held_, {}, &Entry::key);
    for (const Entry& entry : held_) use(entry.record);
    return;
  }
  append_run();
  for (const Run& run : runs_) {
    if (run.is_sorted) break;
    Run reading = run;
    while (const auto header = read_header(reading)) {
      const std::string_view record = read(reading, header->bytes);
      shuffles() ? held_.push_back({header->key, std::string(record)}) : use(record);
    }
    if (shuffles()) write_held(run.next);
  }
  held_.shrink_to_fit();
  if (shuffles()) merge(use);
}

// Only the headers wait in the queue, so memory does not grow with the number of runs.
void ExternalShuffle::merge(const std::function<void(std::string_view)>& use) {
  using Head = std::tuple<uint64_t, size_t, uint64_t>;  // A key, its run, and the record's bytes
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
  const auto advance = [&](size_t index) {
    if (const auto header = read_header(runs_[index]))
      heads.emplace(header->key, index, header->bytes);
  };
  for (size_t index = 0; index < runs_.size(); ++index) advance(index);
  while (!heads.empty()) {
    const auto [key, index, bytes] = heads.top();
    heads.pop();
    use(read(runs_[index], bytes));
    advance(index);
  }
}

void ExternalShuffle::check_file() const {
  if (file_) return;
  fail_to_write(concat("the scratch file for shuffling in ", scratch_.parent_path().string()),
                system_reason());
}

}  // namespace ringtrain
