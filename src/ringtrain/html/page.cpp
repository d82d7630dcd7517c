#include "ringtrain/html/page.h"

#include <algorithm>

#include "ringtrain/core/text.h"

namespace ringtrain {
namespace {

// The series' colours are Okabe and Ito's, which readers with any colour vision can tell apart.
constexpr const char* style = R"(
:root { color-scheme: light dark; --ink: #1c2430; --faint: #5d6878; --line: #dfe3e9;
  --paper: #f6f7f9; --card: #fff; --good: #00795a; --bad: #c0392b; --c0: #0072b2; --c1: #e69f00;
  --c2: #009e73; --c3: #cc79a7; --c4: #56b4e9; --c5: #d55e00 }
@media (prefers-color-scheme: dark) { :root { --ink: #e4e8ee; --faint: #9aa5b4; --line: #333c49;
  --paper: #14181e; --card: #1c222b; --good: #3ecf9f; --bad: #ff7b6b; --c0: #3d9fdc } }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper);
  max-width: 1120px; margin: 0 auto; padding: 24px; overflow-wrap: break-word }
h1 { font-size: 26px; margin: 0 } h2 { font-size: 18px; margin: 28px 0 4px }
p { margin: 4px 0 12px; color: var(--faint) }
figure, .table, dl, .verdict { background: var(--card); border: 1px solid var(--line);
  border-radius: 8px; margin: 0; padding: 12px 16px }
.verdict { border-left: 6px solid var(--good); margin: 16px 0; white-space: pre-line }
.verdict.bad { border-left-color: var(--bad) }
.plots { display: grid; gap: 16px; margin: 16px 0;
  grid-template-columns: repeat(auto-fit, minmax(min(420px, 100%), 1fr)) }
figcaption { font-weight: 600 }
svg { display: block; width: 100%; max-width: 640px; overflow: visible }
svg text { font-size: 12px; fill: var(--faint) }
.legend { display: flex; flex-wrap: wrap; gap: 0 16px; min-height: 20px; font-size: 13px;
  color: var(--faint) }
.legend i { display: inline-block; width: 18px; margin-right: 6px; vertical-align: middle }
.table { overflow-x: auto } table { border-collapse: collapse; width: 100%; font-size: 14px }
th, td { padding: 5px 10px; text-align: left; font-variant-numeric: tabular-nums }
th { color: var(--faint); font-weight: 500; vertical-align: bottom }
td { border-top: 1px solid var(--line); white-space: nowrap } .number { text-align: right }
.matrix { width: auto } .matrix th, .matrix td { text-align: right; min-width: 30px }
dl { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: 2px 24px;
  font-size: 14px }
dt { color: var(--faint) } dd { margin: 0 }
)";

bool is_number(const std::string& cell) {
  return cell.find_first_not_of("0123456789+-.,e%") == std::string::npos;
}

}  // namespace

std::string html_page(const std::string& title, const std::string& subtitle, const Html& body) {
  const Html head =
      Html::trusted(
          R"(<meta charset="utf-8"><meta name="viewport" content="width=device-width">)") +
      element("title", title) + element("style", Html::trusted(style));
  const Html content = element("h1", title) + element("p", subtitle) + body;
  return "<!DOCTYPE html>\n" +
         element("html", element("head", head) + element("body", content), {{"lang", "en"}})
             .markup() +
         '\n';
}

Html html_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<Html> lines(rows.size());
  for (size_t column = 0; column < rows.at(0).size(); ++column) {
    const bool numbers = std::all_of(rows.begin() + 1, rows.end(),
                                     [&](const auto& row) { return is_number(row.at(column)); });
    for (size_t row = 0; row < rows.size(); ++row) {
      lines[row] += element(row == 0 ? "th" : "td", rows[row].at(column),
                            numbers ? Attributes{{"class", "number"}} : Attributes{});
    }
  }
  Html table;
  for (const Html& line : lines) table += element("tr", line);
  return element("div", element("table", table), {{"class", "table"}});
}

Html fact_list(const std::vector<std::pair<std::string, std::string>>& facts) {
  Html list;
  for (const auto& [name, value] : facts) list += element("dt", name) + element("dd", value);
  return element("dl", list);
}

Html verdict(bool good, const Html& content) {
  return element("div", content, {{"class", good ? "verdict" : "verdict bad"}});
}

Html legend_entry(const std::string& name, const std::string& border) {
  if (name.empty()) return {};
  return element("span", element("i", {}, {{"style", "border-top:" + border}}) + name);
}

Html figure(const std::string& title, const Html& legend, const Html& drawing, double width,
            double height) {
  const Attributes svg{
      {"viewBox", concat("0 0 ", width, ' ', height)}, {"role", "img"}, {"aria-label", title}};
  return element("figure", element("figcaption", title) +
                               element("div", legend, {{"class", "legend"}}) +
                               element("svg", drawing, svg));
}

Html plot_grid(const Html& plots) { return element("div", plots, {{"class", "plots"}}); }

}  // namespace ringtrain
