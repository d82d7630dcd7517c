#include "ringtrain/io/append_buffer.h"

namespace ringtrain {

void AppendBuffer::add(std::string_view record) {
  if (pending_.size() < max_pending_bytes) pending_ += record;
}

void AppendBuffer::flush() {
  if (pending_.empty() && !is_torn_) return;
  std::error_code unreachable;  // The write will give the reason.
  if (is_torn_ && file_size(path_, unreachable) > size_ && !unreachable)
    resize_file(path_, size_, unreachable);
  is_torn_ = true;
  append_to_file(path_, pending_);
  is_torn_ = false;
  size_ += pending_.size();
  pending_.clear();
}

}  // namespace ringtrain
