#pragma once

#include "ringtrain/models/ranges.h"

/// Samplers see each dimension as the interval from 0 to 1, in which its scale is linear. Each
/// integer or listed value owns one cell of that interval.
namespace ringtrain {

HParams::Value value_at(const Dimension& dimension, double place);
/// The inverse of value_at(). For a value that owns a cell, it returns the cell's middle.
double place_of(const Dimension& dimension, const HParams::Value& value);
/// Zero for real numbers.
int64_t count_values(const Dimension& dimension);

}  // namespace ringtrain
