// Shows a Study as text and as an HTML page.
#include <algorithm>
#include <functional>
#include <iomanip>

#include "ringtrain/core/quoting.h"
#include "ringtrain/html/page.h"
#include "ringtrain/html/plot.h"
#include "ringtrain/tune/space.h"
#include "ringtrain/tune/study.h"

namespace ringtrain {
namespace {

using Cells = std::vector<std::string>;

Cells heading_of(const StudyPlan& plan) {
  Cells cells{"trial", "state", "objective"};
  for (const Dimension& dimension : plan.sampler.dimensions) cells.push_back(dimension.name);
  return cells;
}

Cells cells_of(const StudyPlan& plan, const Trial& trial) {
  Cells cells{concat(trial.id), trial.state_name(),
              trial.objective ? concat(*trial.objective) : ""};
  for (const Dimension& dimension : plan.sampler.dimensions)
    cells.push_back(to_string(trial.hparams.at(dimension.name)));
  return cells;
}

// The widths cannot depend on the cells, since rows are printed as they come.
std::string line_of(const StudyPlan& plan, const Cells& cells) {
  const Cells heading = heading_of(plan);
  std::string line = concat(std::setw(5), cells[0]);
  for (size_t at = 1; at < cells.size(); ++at)
    line +=
        concat("  ", std::setw(std::max<int>(std::ssize(heading[at]), 10)), printable(cells[at]));
  return line;
}

std::vector<Trial> best_first(const Study& study) {
  std::vector<Trial> trials = study.trials();
  const double sign = study.plan().sampler.maximize ? -1 : 1;
  std::ranges::sort(trials, {}, [&](const Trial& trial) {
    return std::tuple(trial.state != Trial::State::completed, !trial.objective,
                      sign * trial.objective.value_or(0), trial.id);
  });
  return trials;
}

std::string tally_of(const Study& study) {
  Cells parts;
  for (size_t state = 0; state < Trial::state_names.size(); ++state) {
    const int64_t count = study.count(static_cast<Trial::State>(state));
    if (count > 0) parts.push_back(concat(count, ' ', Trial::state_names[state]));
  }
  return concat(counted(std::ssize(study.trials()), "trial"), ": ", join(parts, ", "));
}

/// Plots each trial's objective against `x_of(trial)`.
std::vector<Series> dots(const Study& study, const std::function<double(const Trial&)>& x_of) {
  std::vector<Series> all{{"completed", {}, Series::Style::dots},
                          {"stopped early", {}, Series::Style::dots}};
  for (const Trial& trial : study.trials()) {
    if (trial.objective)
      all[trial.state == Trial::State::stopped ? 1 : 0].points.push_back(
          {x_of(trial), *trial.objective});
  }
  if (all[1].points.empty()) all.pop_back();
  return all;
}

Html progress_plot(const Study& study) {
  std::vector<Series> all =
      dots(study, [](const Trial& trial) { return static_cast<double>(trial.id); });
  Series best{"best so far", all[0].points, Series::Style::dashes, 2};
  for (size_t at = 1; at < best.points.size(); ++at) {
    const auto [low, high] = std::minmax({best.points[at - 1].y, best.points[at].y});
    best.points[at].y = study.plan().sampler.maximize ? high : low;
  }
  all.push_back(best);
  return line_plot("Progress", {.label = "trial"}, {.label = "objective"}, all);
}

Html dimension_plot(const Study& study, const Dimension& dimension) {
  Axis x{.label = dimension.name, .logarithmic = dimension.scale == Dimension::Scale::log};
  const bool by_number = dimension.kind == Dimension::Kind::categorical;
  if (by_number) {
    Cells names;
    for (const HParams::Value& value : dimension.values) {
      names.push_back(concat(x.ticks.emplace_back(std::ssize(names) + 1), ": ", to_string(value)));
    }
    x.label = join(names, ", ");
  }
  return line_plot(
      dimension.name, x, {.label = "objective"}, dots(study, [&](const Trial& trial) {
        const HParams::Value& value = trial.hparams.at(dimension.name);
        return by_number
                   ? place_of(dimension, value) * static_cast<double>(count_values(dimension)) + 0.5
                   : parse_real(to_string(value)).value_or(0);
      }));
}

}  // namespace

std::string Study::table_heading() const { return line_of(plan_, heading_of(plan_)); }

std::string Study::table_row(const Trial& trial) const {
  return line_of(plan_, cells_of(plan_, trial));
}

std::string Study::summary(bool for_train) const {
  constexpr size_t max_rows = 10;
  std::vector<Trial> shown = best_first(*this);
  shown.resize(std::min(shown.size(), max_rows));
  Cells lines{tally_of(*this), table_heading()};
  for (const Trial& trial : shown) lines.push_back(table_row(trial));
  if (const Trial* found = best()) {
    Arguments flags;
    for (const auto& [name, value] : found->hparams)
      flags.push_back(concat("--", name, '=', to_string(value)));
    lines.push_back(concat("\nThe best is ", printable(folder_of(found->id).string()), ", with ",
                           printable(plan_.objective), ' ', *found->objective, ':'));
    lines.push_back(for_train ? shell_quoted("--hparams=" + found->assignments())
                              : shell_words(flags));
  }
  return join(lines, "\n");
}

std::string Study::html() const {
  Html body;
  if (const Trial* found = best()) {
    body += verdict(true, concat("Trial ", found->id, " is the best, with ", *found->objective,
                                 ":\n", found->assignments()));
    Html plots = progress_plot(*this);
    for (const Dimension& dimension : plan_.sampler.dimensions)
      plots += dimension_plot(*this, dimension);
    body += plot_grid(plots);
  }
  std::vector<Cells> rows{heading_of(plan_)};
  std::vector<std::pair<std::string, std::string>> failures;
  for (const Trial& trial : best_first(*this)) {
    rows.push_back(cells_of(plan_, trial));
    if (!trial.error.empty()) failures.emplace_back(concat("trial ", trial.id), trial.error);
  }
  body += element("h2", "Trials") + html_table(rows);
  if (!failures.empty()) body += element("h2", "Failures") + fact_list(failures);
  body += element("h2", "The study") +
          fact_list({{"sampler",
                      std::string(Sampler::kind_names[static_cast<size_t>(plan_.sampler.kind)])},
                     {"seed", concat(plan_.sampler.seed)},
                     {"task", shell_words(plan_.task)}});
  return html_page(concat(plan_.sampler.maximize ? "Maximising " : "Minimising ", plan_.objective),
                   tally_of(*this), body);
}

}  // namespace ringtrain
