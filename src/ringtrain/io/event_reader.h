#pragma once

#include <functional>

#include "ringtrain/core/files.h"

namespace ringtrain {

using ScalarVisitor = std::function<void(const std::string& tag, int64_t step, double value)>;

/// Visits the scalars of a TensorBoard event file, as plain values or as TensorFlow 2's tensors. It
/// stops at a record that is damaged or not yet complete.
void read_events(const Path& path, const ScalarVisitor& visit);

}  // namespace ringtrain
