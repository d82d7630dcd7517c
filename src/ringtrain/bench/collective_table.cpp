#include <algorithm>
#include <cmath>
#include <iomanip>

#include "ringtrain/bench/collective_benchmark.h"
#include "ringtrain/io/json.h"

namespace ringtrain {
namespace {

std::string datatype_name(DType dtype) {
  const auto names = datatype_names();
  return std::ranges::find(names, dtype, &std::pair<std::string, DType>::second)->first;
}

/// The last two cells are those of the comparison.
std::string line(char mark, const std::array<std::string, 11>& cells, bool compares) {
  constexpr std::array widths{11, 12, 10, 7, 6, 12, 8, 8, 8, 12, 9};
  std::string text(1, mark);
  for (size_t column = 0; column < cells.size() - (compares ? 0 : 2); ++column) {
    text += concat(' ', std::setw(widths[column] - 1), cells[column]);
  }
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

}  // namespace

std::vector<std::pair<std::string, DType>> datatype_names() {
  return {{"float", DType::fp32},
          {"bfloat16", DType::bf16},
          {"double", DType::fp64},
          {"int32", DType::int32},
          {"int64", DType::int64}};
}

std::string CollectiveTiming::json() const {
  Json object{{"bytes", bytes()},         {"count", count},     {"type", datatype_name(dtype)},
              {"ranks", ranks},           {"seconds", seconds}, {"algbw", algorithm_bandwidth()},
              {"busbw", bus_bandwidth()}, {"wrong", wrong}};
  if (mpi_seconds) object["mpi_seconds"] = *mpi_seconds;
  return to_text(object);
}

std::string CollectiveTiming::heading() const {
  const bool compares = mpi_seconds.has_value();
  return concat(line('#',
                     {"size", "count", "type", "redop", "root", "time", "algbw", "busbw", "#wrong",
                      "MPI", "speedup"},
                     compares),
                '\n',
                line('#', {"(B)", "(elements)", "", "", "", "(us)", "(GB/s)", "(GB/s)", "", "(us)"},
                     compares));
}

std::string CollectiveTiming::row() const {
  const double theirs = mpi_seconds.value_or(0);
  return line(' ',
              {concat(bytes()), concat(count), datatype_name(dtype), reduces(kind) ? "sum" : "none",
               concat(kind == CollectiveKind::broadcast ? root : -1), fixed(1e6 * seconds, 2),
               fixed(algorithm_bandwidth(), 2), fixed(bus_bandwidth(), 2), concat(wrong),
               fixed(1e6 * theirs, 2), fixed(theirs / seconds, 2)},
              mpi_seconds.has_value());
}

std::string CollectiveTiming::footer(std::span<const CollectiveTiming> rows) {
  const auto sizes = static_cast<double>(rows.size());
  int64_t wrong = 0;
  double bandwidth = 0;
  double speedup = 1;
  for (const CollectiveTiming& row : rows) {
    wrong += row.wrong;
    bandwidth += row.bus_bandwidth() / sizes;
    speedup *= std::pow(row.mpi_seconds.value_or(0) / row.seconds, 1 / sizes);
  }
  return concat("# Out of bounds values : ", wrong, wrong == 0 ? " OK" : " FAILED",
                "\n# Avg bus bandwidth    : ", fixed(bandwidth, 4),
                rows.front().mpi_seconds
                    ? concat("\n# Speedup over MPI     : ", fixed(speedup, 2), " (geometric mean)")
                    : "");
}

}  // namespace ringtrain
