#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "ringtrain/core/text.h"
#include "ringtrain/html/page.h"
#include "ringtrain/report/run_history.h"

namespace ringtrain {
namespace {

using Runs = std::vector<RunHistory>;
using Table = std::vector<std::vector<std::string>>;

constexpr std::array metrics{"loss",
                             "perplexity",
                             "accuracy",
                             "accuracy_top5",
                             "accuracy_per_sequence",
                             "approx_bleu_score",
                             "rmse",
                             "mae",
                             "r2",
                             "accuracy_per_label",
                             "exact_match",
                             "micro_precision",
                             "micro_recall",
                             "micro_f1"};

/// Averages neighbouring points, so that the page of a long run stays small.
std::vector<PlotPoint> thinned(const std::vector<PlotPoint>& points) {
  constexpr size_t max_points = 500;
  const size_t each = points.size() / max_points + 1;
  std::vector<PlotPoint> means;
  for (size_t first = 0; first < points.size(); first += each) {
    const auto some = std::span(points).subspan(first, std::min(each, points.size() - first));
    PlotPoint& mean = means.emplace_back(PlotPoint{some.back().x, 0});
    for (const PlotPoint& point : some) mean.y += point.y / static_cast<double>(some.size());
  }
  return means;
}

Html plot(const Runs& runs, const std::string& metric, const std::string& title) {
  std::vector<Series> all;
  for (size_t index = 0; index < runs.size(); ++index) {
    const RunHistory& run = runs[index];
    const bool both = run.train.contains(metric) && run.eval.contains(metric);
    const auto add = [&](const RunHistory::Curves& curves, const char* split, Series::Style style) {
      if (!curves.contains(metric)) return;
      const std::string name =
          runs.size() == 1 ? split : concat(run.name, both ? concat(", ", split) : "");
      all.push_back({name, thinned(curves.at(metric)), style, index});
    };
    add(run.train, "train", both ? Series::Style::dashes : Series::Style::line);
    add(run.eval, "dev", Series::Style::line);
  }
  return all.empty() ? Html() : line_plot(title, {.label = "step"}, {.label = metric}, all);
}

Html curves(const Runs& runs) {
  Html plots;
  for (const char* metric : metrics) plots += plot(runs, metric, metric);
  plots += plot(runs, "items_per_second", "Throughput, in images or tokens per second");
  plots += plot(runs, "mfu", "Model FLOPs utilization (MFU)");
  plots += plot(runs, "learning_rate", "Learning rate");
  plots += plot(runs, "gradient_norm", "Gradient norm, before clipping");
  return plot_grid(plots);
}

Html unfinished(const Runs& runs) {
  Html notices;
  for (const RunHistory& run : runs) {
    if (run.reason.empty()) continue;
    notices += verdict(false, concat(run.name, run.state == "killed" ? " was " : " has ", run.state,
                                     ": ", run.reason));
  }
  return notices;
}

Html results(const Runs& runs) {
  Table rows{{"run", "state", "step"}};
  const auto last = [](const RunHistory& run, const std::string& metric, int decimals) {
    return run.eval.contains(metric) ? fixed(run.eval.at(metric).back().y, decimals) : "";
  };
  for (const RunHistory& run : runs) rows.push_back({run.name, run.state, last(run, "step", 0)});
  for (const char* metric : metrics) {
    if (std::ranges::none_of(runs,
                             [&](const RunHistory& run) { return run.eval.contains(metric); }))
      continue;
    rows[0].emplace_back(metric);
    for (size_t index = 0; index < runs.size(); ++index)
      rows[index + 1].push_back(last(runs[index], metric, 4));
  }
  return html_table(rows);
}

Html confusion_matrix(const RunHistory& run) {
  Html heading = element("th", "");
  Html rows;
  for (size_t label = 0; label < run.confusion.size(); ++label) {
    const std::vector<int64_t>& counts = run.confusion[label];
    const double total = std::max(std::reduce(counts.begin(), counts.end(), 0.0), 1.0);
    heading += element("th", concat(label));
    Html cells = element("th", concat(label));
    for (size_t guess = 0; guess < counts.size(); ++guess) {
      // Shade by the square root, so that rare mistakes are visible too.
      const std::string shade =
          concat("background:rgba(", guess == label ? "40,130,200," : "220,80,40,",
                 fixed(0.7 * std::sqrt(counts[guess] / total), 2), ')');
      cells += element("td", counts[guess] == 0 ? "" : concat(counts[guess]), {{"style", shade}});
    }
    rows += element("tr", cells);
  }
  return element("h2", "Confusion matrix of " + run.name) +
         element("p", "A row for each label, and a column for each prediction.") +
         element("div", element("table", element("tr", heading) + rows, {{"class", "matrix"}}),
                 {{"style", "overflow-x:auto"}});
}

/// Shows a table of the values that differ between the runs, and then a list of the common ones.
Html comparison(const Runs& runs, const std::string& title, RunHistory::Facts RunHistory::* which) {
  std::set<std::string> names;
  Table differing{{""}};
  for (const RunHistory& run : runs) {
    for (const auto& [name, value] : run.*which) names.insert(name);
    differing[0].push_back(run.name);
  }
  std::vector<std::pair<std::string, std::string>> common;
  for (const std::string& name : names) {
    std::vector<std::string> row{name};
    for (const RunHistory& run : runs)
      row.push_back((run.*which).contains(name) ? (run.*which).at(name) : "");
    if (std::count(row.begin() + 1, row.end(), row[1]) == std::ssize(runs)) {
      common.emplace_back(name, row[1]);
    } else {
      differing.push_back(row);
    }
  }
  return element("h2", title) + (differing.size() > 1 ? html_table(differing) : Html()) +
         fact_list(common);
}

}  // namespace

std::string run_page(const Runs& runs) {
  Html body = unfinished(runs) + element("h2", "The last evaluation") + results(runs) +
              element("h2", "Curves") + curves(runs);
  std::vector<std::pair<std::string, std::string>> commands;
  std::set<std::string> tasks;
  for (const RunHistory& run : runs) {
    if (!run.confusion.empty()) body += confusion_matrix(run);
    for (const auto& [last_step, command] : run.earlier_command_lines)
      commands.emplace_back(concat(run.name, ", up to step ", grouped(last_step)), command);
    commands.emplace_back(run.name, run.command_line);
    if (run.settings.contains("model") && run.settings.contains("problem")) {
      tasks.insert(concat(run.settings.at("model"), " on ", run.settings.at("problem")));
    }
  }
  body += comparison(runs, "Hyperparameters", &RunHistory::hparams);
  body += comparison(runs, "Settings", &RunHistory::settings);
  body += comparison(runs, "Versions", &RunHistory::versions);
  body += element("h2", "Command lines") + fact_list(commands);
  return html_page(runs.size() == 1 ? runs[0].name : counted(std::ssize(runs), "run"),
                   join(std::vector(tasks.begin(), tasks.end()), "; "), body);
}

}  // namespace ringtrain
