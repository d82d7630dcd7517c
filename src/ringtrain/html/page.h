#pragma once

#include "ringtrain/html/html.h"

/// Pages that stand alone: they have no scripts and load nothing.
namespace ringtrain {

/// A whole document, with its styles, under the heading `title`.
std::string html_page(const std::string& title, const std::string& subtitle, const Html& body);

/// The first row is the heading. Columns of numbers are set to the right.
Html html_table(const std::vector<std::vector<std::string>>& rows);
/// Names and their values.
Html fact_list(const std::vector<std::pair<std::string, std::string>>& facts);
/// A result that the reader must not miss.
Html verdict(bool good, const Html& content);
/// A name after a sample of its line, which is a CSS border such as "3px solid red".
Html legend_entry(const std::string& name, const std::string& border);
/// An SVG drawing of that size, under its title and its legend.
Html figure(const std::string& title, const Html& legend, const Html& drawing, double width,
            double height);
/// Plots side by side, as far as the window allows.
Html plot_grid(const Html& plots);

}  // namespace ringtrain
