#include <algorithm>
#include <ranges>
#include <set>

#include "base/field.h"
#include "base/json_file.h"
#include "tools/plot/chart.h"
#include "tools/plot/designs.h"
#include "tools/plot/figures.h"

namespace polyrope::cli {
namespace {

/// What polyrope-measure prints with --json.
struct Experiment {
  struct Outcome {
    double perplexity = 0;
    int keys_found = 0;
  };
  struct Run {
    /// Its scaling, after its design if the file has any.
    std::string name;
    std::map<double, Outcome> by_length;
  };

  double trained_length = 0;
  /// In each prompt, if the file says.
  std::optional<int> keys;
  std::vector<Run> runs;
};

double at_least_one(const Field& field) {
  field.expect(field.as<double>() >= 1 && field.as<double>() <= 1e300, "at least 1");
  return field.as<double>();
}

Experiment parse_experiment(const nlohmann::json& document) {
  constexpr std::size_t kMaxScalings = 32;
  const Field root(document);
  require(root.is_object() && root["results"],
          "there are no \"results\": give what polyrope-measure --json prints");
  require(!root["questions"], "these are the results of --questions, but this figure draws those of --text");
  Experiment experiment{.trained_length = at_least_one(root["trained_length"])};
  for (const Field& row : root["results"].items()) {
    const std::string name =
        (row["design"] ? row["design"].as<std::string>() + ": " : "") + row["scaling"].as<std::string>();
    auto run = std::ranges::find(experiment.runs, name, &Experiment::Run::name);
    if (run == experiment.runs.end()) run = experiment.runs.insert(run, {name});
    require(experiment.runs.size() <= kMaxScalings, "there are more scalings than the limit of {}",
            kMaxScalings);

    const std::vector<std::string> keys = row.keys();
    // JSON has no infinity, so a perplexity that overflowed is null.
    const bool overflowed = !row["perplexity"] && std::ranges::contains(keys, "perplexity");
    const Experiment::Outcome outcome{overflowed ? HUGE_VAL : at_least_one(row["perplexity"]),
                                      row["keys_found"].as<int>()};
    row["keys_found"].expect(outcome.keys_found >= 0, "a count");
    const Experiment::Outcome& kept =
        run->by_length.try_emplace(at_least_one(row["length"]), outcome).first->second;
    require(kept.perplexity == outcome.perplexity && kept.keys_found == outcome.keys_found,
            "{} gives another result for a scaling and a length that came before", row);
    if (row["found"]) experiment.keys = std::ssize(row["found"].items());
  }
  require(!experiment.runs.empty(), "\"results\" is empty");
  return experiment;
}

struct LengthsFigure {
  std::string file;
  std::vector<std::string> labels;

  void add_to(CLI::App& command) {
    command.add_option("RESULTS", file, "What polyrope-measure --json printed")->required();
    add_label_flag(command, labels);
  }

  Json draw(Canvas& canvas) const {
    const Experiment experiment = read_json(file, parse_experiment);
    Chart perplexity{.y = {.label = "perplexity", .logarithmic = true}};
    Chart retrieval{
        .y = {.label = experiment.keys ? fmt::format("keys found, of {}", *experiment.keys) : "keys found",
              .low = 0,
              .high = 1.0 * experiment.keys.value_or(1),
              .counts = true},
        .height = 64};
    std::set<double> lengths;
    const std::vector<std::string> legend = legend_entries(
        std::vector(std::from_range, experiment.runs | std::views::transform(&Experiment::Run::name)),
        labels);
    for (const Experiment::Run& run : experiment.runs) {
      const std::size_t n = perplexity.series.size();
      Look look = Look::curve(n);
      look.marker = Look::rings(n, 1.5).marker;
      perplexity.series.push_back({legend[n], look});
      retrieval.series.push_back({legend[n], look});
      for (const auto& [length, outcome] : run.by_length) {
        perplexity.series.back().add(length, outcome.perplexity);
        retrieval.series.back().add(length, outcome.keys_found);
        lengths.insert(length);
      }
    }

    std::vector<Chart> charts{perplexity};
    if (experiment.keys != 0) charts.push_back(retrieval);
    for (Chart& chart : charts) {
      chart.x = {.label = "length (tokens)", .logarithmic = true, .ticks = {lengths.begin(), lengths.end()}};
      chart.series.push_back({"trained length", Look::guide(), {experiment.trained_length}});
    }
    canvas.heading(charts.size() > 1 ? "Perplexity and pass-key retrieval against length"
                                     : "Perplexity against length");
    return {{"charts", draw_charts(canvas, charts)}};
  }
};

}  // namespace

void add_lengths(CLI::App& program) {
  add_command<FigureCommand<LengthsFigure>>(program, "lengths",
                                            "Perplexity and retrieval against length, from polyrope-measure");
}

}  // namespace polyrope::cli
