#include <algorithm>

#include "polyrope/rotate.h"
#include "tools/plot/chart.h"
#include "tools/plot/figures.h"

namespace polyrope::cli {
namespace {

/// Whole numbers from 1 to `farthest`, about evenly spread on a logarithmic axis.
std::vector<double> sampled_distances(double farthest) {
  constexpr int kSamples = 240;
  std::vector<double> distances;
  for (int sample = 0; sample <= kSamples; ++sample) {
    distances.push_back(std::round(std::pow(farthest, 1.0 * sample / kSamples)));
  }
  distances.erase(std::unique(distances.begin(), distances.end()), distances.end());
  return distances;
}

/// The product of a vector of ones at the origin with the same vector at each distance in `direction`, as a
/// share of that at distance 0. Where heads differ, it is their mean.
std::vector<double> scores_along(Context& cpu, const Convention& convention, const TableOptions& options,
                                 const std::vector<double>& distances, const Eigen::RowVectorXd& direction) {
  Coordinates places = Coordinates::Zero(std::ssize(distances) + 1, direction.size());
  places.bottomRows(std::ssize(distances)) =
      Eigen::VectorXd::Map(distances.data(), std::ssize(distances)) * direction;
  const Angles angles = convention.angles(places, options);
  const Index heads = angles.table().heads();
  TokenMatrix<> vectors = TokenMatrix<>::Ones(places.rows(), heads * angles.table().head_dim);
  rotate(cpu, angles, {vectors, heads});
  std::vector<double> scores;
  for (Index key = 1; key < vectors.rows(); ++key) {
    scores.push_back(vectors.row(0).dot(vectors.row(key)) / vectors.row(0).squaredNorm());
  }
  return scores;
}

struct DecayFigure {
  ModelFlags model;
  Index farthest = 10000;

  void add_to(CLI::App& command) {
    model.add_to(command);
    command.add_option("--distance", farthest, "The largest distance, in positions")->capture_default_str();
  }

  Json draw(Canvas& canvas) const {
    require_within("--distance", farthest, 2, 1e12);
    const Convention convention = model.load_for_angles();
    const TableOptions options{.layer = model.layer, .length = farthest + 1.0};
    const RotaryTable table = convention.table(options);
    require_rotation(convention, table);
    const bool stretched = !(table == convention.table({.layer = model.layer}));
    const std::vector<std::string> axes = convention.axes();
    const std::vector<double> distances = sampled_distances(farthest);

    Context cpu({.threads = 1});
    Chart chart{
        .x = {.label = "distance between query and key (positions)", .logarithmic = true, .counts = true},
        .y = {.label = "score / score at distance 0", .low = 1, .high = 1},
        .height = 120};
    const auto add = [&](const std::string& name, const Look& look, const Eigen::RowVectorXd& direction) {
      chart.series.push_back(
          {name, look, distances, scores_along(cpu, convention, options, distances, direction)});
    };
    const Index count = std::ssize(axes);
    for (Index axis = 0; axis < count; ++axis) {
      add("along " + axes[axis], Look::curve(axis), Eigen::RowVectorXd::Unit(count, axis));
    }
    if (count > 1)
      add("along all axes", {.pen = {.width = 0.5}, .joined = true}, Eigen::RowVectorXd::Ones(count));

    canvas.heading(fmt::format("Score against distance in {}", label_of(model, convention)),
                   "A query and a key that are equal before rotation" +
                       (stretched ? fmt::format("; scaled for a length of {}", *options.length) : ""));
    return {{"charts", draw_charts(canvas, {chart})}};
  }
};

}  // namespace

void add_decay(CLI::App& program) {
  add_command<FigureCommand<DecayFigure>>(program, "decay",
                                          "How the score falls with distance along each axis");
}

}  // namespace polyrope::cli
