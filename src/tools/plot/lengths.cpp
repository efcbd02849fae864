#include <algorithm>
#include <set>

#include "base/field.h"
#include "base/json_file.h"
#include "tools/plot/chart.h"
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
    std::string scaling;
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
  Experiment experiment{.trained_length = at_least_one(root["trained_length"])};
  for (const Field& row : root["results"].items()) {
    const auto scaling = row["scaling"].as<std::string>();
    auto run = std::ranges::find(experiment.runs, scaling, &Experiment::Run::scaling);
    if (run == experiment.runs.end()) run = experiment.runs.insert(run, {scaling});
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

  void add_to(CLI::App& command) {
    command.add_option("RESULTS", file, "What polyrope-measure --json printed")->required();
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
    for (const Experiment::Run& run : experiment.runs) {
      // Scalings often agree, and hollow markers of different sizes show through each other.
      const std::size_t n = perplexity.series.size();
      Look look = Look::curve(n);
      look.marker = Look::dots(n, 1.5 + 0.3 * (n % 5)).marker;
      look.marker->hollow = true;
      perplexity.series.push_back({run.scaling, look});
      retrieval.series.push_back({run.scaling, look});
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
