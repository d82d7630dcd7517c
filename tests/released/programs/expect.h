#pragma once

#include <cmath>
#include <source_location>
#include <stdexcept>
#include <string>
#include <vector>

/// Assertions that need no test framework, so that the programs build against ringtrain alone.

inline void expect(bool holds, std::source_location where = std::source_location::current()) {
  if (holds) return;
  throw std::logic_error(std::string(where.file_name()) + ":" + std::to_string(where.line()) +
                         ": the expectation does not hold");
}

inline bool is_near(double got, double wanted, double tolerance = 1e-4) {
  return std::abs(got - wanted) <= tolerance;
}

inline bool are_near(const std::vector<float>& got, const std::vector<float>& wanted,
                     double tolerance = 1e-4) {
  if (got.size() != wanted.size()) return false;
  for (size_t at = 0; at < got.size(); ++at) {
    if (!is_near(got[at], wanted[at], tolerance)) return false;
  }
  return true;
}

template <class Exception, class Call>
bool throws(const Call& call) {
  try {
    call();
  } catch (const Exception&) {
    return true;
  }
  return false;
}
