#pragma once

#include <optional>

#include "ringtrain/html/html.h"
#include "ringtrain/html/scale.h"

/// Plots in inline SVG, for html_page(). Pointing at a dot or a bar shows its value.
namespace ringtrain {

struct PlotPoint {
  double x = 0;
  double y = 0;
};

struct Series {
  enum class Style : uint8_t {
    line,    ///< With dots, if it has few points
    dots,    ///< Without a line
    dashes,  ///< For a reference, such as a baseline
    guide,   ///< Grey dashes, for an ideal
  };

  std::string name;  ///< Empty keeps it out of the legend.
  /// A point that an axis cannot show, such as NaN, leaves a gap.
  std::vector<PlotPoint> points;
  Style style = Style::line;
  std::optional<size_t> colour;  ///< By default, its place among the series
};

Html line_plot(const std::string& title, const Axis& x, const Axis& y,
               const std::vector<Series>& all_series);

/// One value for each bar, none of them negative.
struct BarLayer {
  std::string name;
  std::vector<double> values;
};

/// The layers are stacked, with the first at the bottom. If there are many bars, only some are
/// labelled.
Html bar_plot(const std::string& title, const std::string& x_label,
              const std::vector<std::string>& bars, const std::string& y_label,
              const std::vector<BarLayer>& layers);

}  // namespace ringtrain
