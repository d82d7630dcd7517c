#include "ringtrain/html/plot.h"

#include <algorithm>
#include <cmath>

#include "ringtrain/core/text.h"
#include "ringtrain/html/page.h"

namespace ringtrain {
namespace {

// In the SVG's own units, which are about pixels.
constexpr double width = 500;
constexpr double height = 270;
constexpr double left = 62;
constexpr double right = width - 14;
constexpr double top = 14;
constexpr double bottom = height - 42;
constexpr double character_width = 7.5;

std::string at(double coordinate) { return fixed(coordinate, 1); }
double across(double place) { return std::lerp(left + 10, right - 10, place); }
double up(double place) { return std::lerp(bottom, top, place); }
std::string colour_number(size_t index) { return concat("var(--c", index % 6, ')'); }

Html label(const std::string& text, double x, double y, const char* anchor = "middle") {
  return element("text", text, {{"x", at(x)}, {"y", at(y)}, {"text-anchor", anchor}});
}

/// The names below the plot, without any that would run into the one before.
class BottomLabels {
 public:
  void add(const std::string& text, double x) {
    const double half = character_width * static_cast<double>(text.size() + 1) / 2;
    if (x - half < free_from_) return;
    free_from_ = x + half;
    html_ += label(text, x, bottom + 18);
  }
  const Html& html() const { return html_; }

 private:
  Html html_;
  double free_from_ = -width;
};

Html frame(const std::string& x_label, const std::string& y_label, const Scale& y) {
  Html html;
  for (const double tick : y.ticks()) {
    const double level = up(y.place(tick));
    html +=
        element("path", {},
                {{"d", concat('M', left, ' ', at(level), 'H', right)}, {"stroke", "var(--line)"}});
    html += label(axis_number(tick), left - 6, level + 4, "end");
  }
  return html + label(x_label, (left + right) / 2, height - 4) +
         element("g", label(y_label, -(top + bottom) / 2, 10), {{"transform", "rotate(-90)"}});
}

bool is_dashed(const Series& series) {
  return series.style == Series::Style::dashes || series.style == Series::Style::guide;
}

struct Plane {
  const Axis& x_axis;
  const Axis& y_axis;
  Scale x;
  Scale y;

  Html draw(const Series& series, const std::string& colour) const {
    constexpr size_t max_dots = 40;
    const bool dotted = series.style == Series::Style::dots ||
                        (!is_dashed(series) && series.points.size() <= max_dots);
    std::string path;
    Html dots;
    bool joined = false;
    for (const PlotPoint& point : series.points) {
      const bool shown = x_axis.can_show(point.x) && y_axis.can_show(point.y);
      if (shown) {
        const std::string dot_x = at(across(x.place(point.x)));
        const std::string dot_y = at(up(y.place(point.y)));
        path += concat(joined ? 'L' : 'M', dot_x, ' ', dot_y);
        if (dotted) {
          dots += element("circle", element("title", hint(series, point)),
                          {{"cx", dot_x}, {"cy", dot_y}, {"r", "3.5"}, {"fill", colour}});
        }
      }
      joined = shown;
    }
    if (series.style == Series::Style::dots) return dots;
    return element("path", {},
                   {{"d", path},
                    {"fill", "none"},
                    {"stroke", colour},
                    {"stroke-width", is_dashed(series) ? "1.25" : "2"},
                    {"stroke-linejoin", "round"},
                    {"stroke-dasharray", is_dashed(series) ? "5 4" : "none"}}) +
           dots;
  }

  std::string hint(const Series& series, const PlotPoint& point) const {
    return concat(series.name, '\n', x_axis.label, ": ", point.x, '\n', y_axis.label, ": ",
                  point.y);
  }
};

}  // namespace

Html line_plot(const std::string& title, const Axis& x, const Axis& y,
               const std::vector<Series>& all_series) {
  std::vector<double> x_values;
  std::vector<double> y_values;
  for (const Series& series : all_series) {
    for (const PlotPoint& point : series.points) {
      x_values.push_back(point.x);
      y_values.push_back(point.y);
    }
  }
  const Plane plane{x, y, Scale(x, x_values), Scale(y, y_values)};
  BottomLabels names;
  for (const double tick : plane.x.ticks())
    names.add(axis_number(tick), across(plane.x.place(tick)));

  Html drawing = frame(x.label, y.label, plane.y) + names.html();
  Html legend;
  for (size_t index = 0; index < all_series.size(); ++index) {
    const Series& series = all_series[index];
    const std::string colour = series.style == Series::Style::guide
                                   ? "var(--faint)"
                                   : colour_number(series.colour.value_or(index));
    drawing += plane.draw(series, colour);
    legend +=
        legend_entry(series.name, (is_dashed(series) ? "2px dashed " : "3px solid ") + colour);
  }
  return figure(title, legend, drawing, width, height);
}

Html bar_plot(const std::string& title, const std::string& x_label,
              const std::vector<std::string>& bars, const std::string& y_label,
              const std::vector<BarLayer>& layers) {
  std::vector<double> totals(bars.size());
  Html legend;
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    for (size_t bar = 0; bar < bars.size(); ++bar) totals[bar] += layers[layer].values.at(bar);
    legend += legend_entry(layers[layer].name, "10px solid " + colour_number(layer));
  }
  const Scale y({.from_zero = true}, totals);
  const double pitch = (right - left) / static_cast<double>(bars.size());
  const double thickness = std::min(0.7 * pitch, 56.0);

  Html drawing = frame(x_label, y_label, y);
  BottomLabels names;
  for (size_t bar = 0; bar < bars.size(); ++bar) {
    const double middle = left + pitch * (static_cast<double>(bar) + 0.5);
    names.add(bars[bar], middle);
    double base = 0;
    for (size_t layer = 0; layer < layers.size(); ++layer) {
      const double value = layers[layer].values[bar];
      if (value <= 0) continue;
      const double upper = up(y.place(base + value));
      drawing += element("rect",
                         element("title", concat(layers[layer].name, ", ", bars[bar], ": ", value)),
                         {{"x", fixed(middle - thickness / 2, 2)},
                          {"y", at(upper)},
                          {"width", fixed(thickness, 2)},
                          {"height", at(up(y.place(base)) - upper)},
                          {"fill", colour_number(layer)}});
      base += value;
    }
  }
  return figure(title, legend, drawing + names.html(), width, height);
}

}  // namespace ringtrain
