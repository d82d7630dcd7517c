#include "ringtrain/html/heat_map.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "ringtrain/core/integers.h"
#include "ringtrain/core/text.h"
#include "ringtrain/html/page.h"

namespace ringtrain {
namespace {

// In the SVG's own units, which are about pixels.
constexpr double margin = 100;
constexpr double side = 400;
constexpr int64_t max_rows = 64;
constexpr int64_t max_labelled_rows = 24;
constexpr int64_t max_rows_with_values = 8;
constexpr size_t max_name_length = 11;

// From pale to dark, so that the scale needs no colour vision.
std::string colour_of(double badness) {
  const auto channel = [&](double good, double bad) {
    return std::lround(std::lerp(good, bad, std::clamp(badness, 0.0, 1.0)));
  };
  return concat("rgb(", channel(208, 165), ',', channel(230, 15), ',', channel(244, 21), ')');
}

Html text_at(const std::string& text, double x, double y, const char* anchor,
             const std::string& style = "") {
  return element(
      "text", text,
      {{"x", fixed(x, 1)}, {"y", fixed(y + 4, 1)}, {"text-anchor", anchor}, {"style", style}});
}

Html upright(const Html& content) { return element("g", content, {{"transform", "rotate(-90)"}}); }

}  // namespace

Html heat_map(const HeatMap& map) {
  const int64_t names_per_row = divide_up(std::ssize(map.names), max_rows);
  const int64_t rows = divide_up(std::ssize(map.names), names_per_row);
  const double step = side / static_cast<double>(rows);
  const auto edge = [&](size_t row) { return margin + step * static_cast<double>(row); };

  std::map<std::pair<size_t, size_t>, const HeatMap::Cell*> worst;
  for (const HeatMap::Cell& cell : map.cells) {
    const HeatMap::Cell*& shown = worst[{cell.row / names_per_row, cell.column / names_per_row}];
    if (shown == nullptr || cell.badness > shown->badness) shown = &cell;
  }
  Html drawing = text_at(map.column_label, margin + side / 2, 8, "middle") +
                 upright(text_at(map.row_label, -margin - side / 2, 8, "middle"));
  for (const auto& [place, cell] : worst) {
    const double x = edge(place.second);
    const double y = edge(place.first);
    const std::string tip =
        concat(map.names[cell->row], " to ", map.names[cell->column], ": ", cell->value);
    drawing += element("rect", element("title", tip),
                       {{"x", fixed(x, 1)},
                        {"y", fixed(y, 1)},
                        {"width", fixed(step * 0.95, 1)},
                        {"height", fixed(step * 0.95, 1)},
                        {"fill", colour_of(cell->badness)}});
    if (rows > max_rows_with_values) continue;
    drawing += text_at(cell->value, x + step * 0.475, y + step * 0.475, "middle",
                       concat(cell->badness > 0.5 ? "fill:#fff" : "fill:#1c2430",
                              cell->value.size() > 5 ? ";font-size:9px" : ""));
  }
  for (int64_t row = 0; row < rows; row += divide_up(rows, max_labelled_rows)) {
    std::string name = map.names[row * names_per_row];
    // The names of a cluster's nodes differ at their ends, before any domain.
    name = name.substr(0, name.find('.'));
    if (name.size() > max_name_length) name = ".." + name.substr(name.size() - max_name_length + 1);
    const double middle = edge(row) + step / 2;
    drawing += text_at(name, margin - 6, middle, "end") +
               upright(text_at(name, 6 - margin, middle, "start"));
  }
  const Html legend =
      legend_entry(map.good_end, "10px solid " + colour_of(0)) +
      legend_entry(map.bad_end, "10px solid " + colour_of(1)) +
      (names_per_row > 1
           ? element("span", concat(names_per_row, " nodes per row; the worst link is shown"))
           : Html());
  return figure(map.title, legend, drawing, margin + side, margin + side);
}

}  // namespace ringtrain
