#pragma once

#include "ringtrain/html/html.h"

namespace ringtrain {

/// A square of cells, with the same names on its rows and on its columns.
struct HeatMap {
  struct Cell {
    size_t row = 0;
    size_t column = 0;
    double badness = 0;  ///< From 0 to 1
    std::string value;
  };

  std::string title;
  std::string row_label;
  std::string column_label;
  std::string good_end;  ///< What a badness of 0 stands for
  std::string bad_end;
  std::vector<std::string> names;
  std::vector<Cell> cells;  ///< The others stay empty.
};

/// Pointing at a cell shows its value. If there are many names, neighbours share a row and a
/// column, and each cell shows the worst of its values.
Html heat_map(const HeatMap& map);

}  // namespace ringtrain
