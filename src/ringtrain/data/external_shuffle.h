#pragma once

#include <fstream>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ringtrain/core/files.h"
#include "ringtrain/core/random.h"

namespace ringtrain {

/// Shuffles more records than fit in memory, with one scratch file.
///
/// Each record gets a random key. Whenever memory is full, the records are sorted by key and
/// written as a run. Merging the runs then gives all records in the order of their keys, which is a
/// uniform shuffle, and the same one for any size of memory.
class ExternalShuffle {
 public:
  /// Up to `max_in_order` records come back in their order.
  ExternalShuffle(Path scratch, int64_t max_in_order, size_t memory_bytes = size_t{64} << 20);

  void add(std::string record);
  bool shuffles() const { return count_ > max_in_order_; }
  /// Call it once, after the last add().
  void drain(const std::function<void(std::string_view record)>& use);

 private:
  struct Entry {
    uint64_t key;
    std::string record;
  };
  /// It precedes each record in the file.
  struct Header {
    uint64_t key;
    uint64_t bytes;
  };
  /// A part of the scratch file, and what has been read ahead from it.
  struct Run {
    int64_t next = 0;
    int64_t end = 0;
    bool is_sorted = false;  ///< Not if it was written before the count passed `max_in_order`
    std::string buffer;
    size_t used = 0;
  };

  void append_run();
  void write_held(int64_t offset);
  void merge(const std::function<void(std::string_view)>& use);
  std::optional<Header> read_header(Run& run);
  std::string_view read(Run& run, size_t bytes);
  void check_file() const;

  Path scratch_;
  int64_t max_in_order_;
  size_t memory_bytes_;
  RandomStream random_{derive_key(0, "datagen shuffle")};
  int64_t count_ = 0;
  std::vector<Entry> held_;
  size_t held_bytes_ = 0;
  std::fstream file_;
  std::vector<Run> runs_;
};

}  // namespace ringtrain
