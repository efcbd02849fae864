#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/bounds.h"
#include "coordinates/place.h"

namespace polyrope {
namespace {

struct Cell {
  Index index = 0;  // in the whole grid
  Index step = 0;
  Index row = 0;
  Index column = 0;
};

struct Point {
  double time = 0;
  double row = 0;
  double column = 0;
};

template <class Visit>
void for_each_cell(const Grid& grid, Visit visit) {
  Index index = 0;
  for (Index step = 0; step < grid.steps; ++step) {
    for (Index row = 0; row < grid.rows; ++row) {
      for (Index column = 0; column < grid.columns; ++column) visit(Cell{index++, step, row, column});
    }
  }
}

template <class Locate>
Coordinates on_three_axes(const PlacementContext& context, const Grid& grid, Locate locate) {
  const Index row_axis = context.row_axis();
  const Index column_axis = context.column_axis();
  Coordinates rows = context.blank(grid.tokens());
  for_each_cell(grid, [&](const Cell& cell) {
    const Point point = locate(cell);
    rows.row(cell.index).setConstant(point.time);
    rows(cell.index, row_axis) = point.row;
    rows(cell.index, column_axis) = point.column;
  });
  return rows;
}

Coordinates flat_cells(const PlacementContext& context, const GridPlacement& rule, const Grid& grid) {
  Coordinates rows = context.blank(grid.tokens());
  // The first token lies one stride after the text token before it, which is at cursor - 1.
  for (Index token = 0; token < rows.rows(); ++token) {
    rows.row(token).setConstant(context.cursor + ((token + 1) * rule.stride - 1));
  }
  return rows;
}

Coordinates symmetric_cells(const PlacementContext& context, const Grid& grid) {
  require(context.axes.size() == 4, "the symmetric rule needs 4 axes, but the convention has {}",
          context.axes.size());
  Coordinates rows = context.blank(grid.tokens());
  for_each_cell(grid, [&](const Cell& cell) {
    const double start = context.cursor + cell.step * (grid.rows + grid.columns - 1);
    const Index from_bottom = grid.rows - 1 - cell.row;
    const Index from_right = grid.columns - 1 - cell.column;
    rows.row(cell.index) << start + cell.row + cell.column, start + cell.row + from_right,
        start + from_bottom + cell.column, start + from_bottom + from_right;
  });
  return rows;
}

Coordinates circle_cells(const PlacementContext& context, const GridPlacement& rule, const Grid& grid) {
  require(grid.steps == 1,
          "the circle rule places single frames, not {} steps: make the video's time separate", grid.steps);
  Eigen::ArrayXd direction(grid.tokens());
  for_each_cell(grid, [&](const Cell& cell) {
    direction[cell.index] =
        std::atan2(cell.row - (grid.rows - 1) / 2.0, cell.column - (grid.columns - 1) / 2.0);
  });
  direction -= direction.minCoeff();
  if (direction.maxCoeff() > 0) direction /= direction.maxCoeff();
  return on_three_axes(context, grid, [&](const Cell& cell) {
    const double share = rule.blend * direction[cell.index] + (1 - rule.blend) * cell.index / grid.tokens();
    // Along two unit vectors at right angles to (1, 1, 1), the direction of text.
    const double across = rule.radius * std::cos(2 * std::numbers::pi * share) / std::sqrt(2.0);
    const double up = rule.radius * std::sin(2 * std::numbers::pi * share) / std::sqrt(6.0);
    return Point{context.cursor + 2 * up, context.cursor + across - up, context.cursor - across - up};
  });
}

Coordinates patch_cells(const PlacementContext& context, const GridPlacement& rule, const Grid& grid) {
  const Index merge = rule.merge;
  const Grid patches{grid.rows * merge, grid.columns * merge, grid.steps};
  validate_grid(patches, context.token_limit);
  return on_three_axes(context, patches, [&](Cell cell) {
    if (rule.merge_order) {
      const Index within_step = cell.row * patches.columns + cell.column;
      const Index token = within_step / (merge * merge);
      cell.row = token / grid.columns * merge + within_step / merge % merge;
      cell.column = token % grid.columns * merge + within_step % merge;
    }
    const auto along = [&](Index place, Index size) {
      return rule.origin + (rule.rule == Rule::kUnitPatches ? (2.0 * place + 1) / size - 1 : place);
    };
    return Point{rule.rate * cell.step, along(cell.row, patches.rows), along(cell.column, patches.columns)};
  });
}

// `times` holds each step's distance from the cursor.
Coordinates cells(const PlacementContext& context, const GridPlacement& rule, const Grid& grid,
                  const std::vector<double>& times) {
  const double start = context.cursor;
  switch (rule.rule) {
    case Rule::kGrid:
      if (context.axes.size() == 1) return flat_cells(context, rule, grid);
      return on_three_axes(context, grid, [&](const Cell& cell) {
        return Point{start + times[cell.step], start + cell.row, start + cell.column};
      });
    case Rule::kReset:
      return on_three_axes(context, grid, [&](const Cell& cell) {
        return Point{start + times[cell.step], 1.0 * cell.row, 1.0 * cell.column};
      });
    case Rule::kDiagonal:
      return on_three_axes(context, grid, [&](const Cell& cell) {
        const double time = start + times[cell.step];
        const Index down = cell.row - (grid.rows - 1) / 2;
        const Index right = cell.column - (grid.columns - 1) / 2;
        return Point{time, time + down, time + right};
      });
    case Rule::kCentred:
      return on_three_axes(context, grid, [&](const Cell& cell) {
        const auto along = [&](Index place, Index size) {
          return start + (grid.tokens() - size) / 2.0 + place;
        };
        return Point{along(cell.step, grid.steps), along(cell.row, grid.rows),
                     along(cell.column, grid.columns)};
      });
    case Rule::kFlat:
      return flat_cells(context, rule, grid);
    case Rule::kSymmetric:
      return symmetric_cells(context, grid);
    case Rule::kCircle:
      return circle_cells(context, rule, grid);
    default:
      return patch_cells(context, rule, grid);
  }
}

Placed place_grid(const PlacementContext& context, const GridPlacement& rule, const Grid& grid,
                  const std::vector<double>& times) {
  Placed result{.coordinates = cells(context, rule, grid, times), .next = context.cursor};
  if (rule.is_tower()) return result;
  double largest = result.coordinates.maxCoeff();
  // Rows and columns restart at 0, but the cursor advances as if they had started at it.
  if (rule.rule == Rule::kReset) {
    largest = context.cursor + std::max(times.back(), std::max(grid.rows, grid.columns) - 1.0);
  }
  switch (rule.resume) {
    case Resume::kPastLargest:
      result.next = largest + 1;
      break;
    case Resume::kPastTime:
      result.next = context.cursor + times.back() + 1;
      break;
    case Resume::kNextWhole:
      result.next = std::ceil(largest) + 1;
      break;
    case Resume::kPastTokens:
      result.next = context.cursor + grid.tokens();
  }
  return result;
}

void validate_timing(const Segment::Video& video) {
  if (video.seconds.empty()) {
    require_positive("a video needs its timing: seconds_per_step", video.seconds_per_step);
    return;
  }
  require(std::ssize(video.seconds) == video.grid.steps,
          "a video of {} steps has {} times, but needs one a step", video.grid.steps, video.seconds.size());
  double previous = video.seconds.front();
  for (const double seconds : video.seconds) {
    require(std::isfinite(seconds) && seconds >= previous,
            "a video's step is at {} seconds, but the times must be finite and never fall", seconds);
    previous = seconds;
  }
}

double time_of(const GridPlacement& rule, const Segment::Video& video, Index step) {
  double count = step;
  double unit = rule.time == Time::kSeconds ? video.seconds_per_step : 1;
  if (rule.time == Time::kSeconds && !video.seconds.empty()) {
    count = video.seconds[step] - video.seconds.front();
    unit = 1;
  }
  if (!rule.whole_times) return count * unit * rule.rate;
  return std::floor(static_cast<float>(count) * static_cast<float>(unit) * static_cast<float>(rule.rate));
}

Placed place_separately(PlacementContext context, const Grid& grid) {
  Placed result;
  for (Index step = 0; step < grid.steps; ++step) {
    const Placed frame = place_grid(context, context.placement.video, {grid.rows, grid.columns}, {0.0});
    const Index size = frame.coordinates.rows();
    if (step == 0) result.coordinates = context.blank(1.0 * size * grid.steps);
    result.coordinates.middleRows(step * size, size) = frame.coordinates;
    context.cursor = result.next = frame.next;
  }
  return result;
}

}  // namespace

void validate_grid(const Grid& grid, Index token_limit) {
  require(grid.steps > 0 && grid.rows > 0 && grid.columns > 0,
          "a grid has {} rows, {} columns and {} steps, but needs at least 1 of each", grid.rows,
          grid.columns, grid.steps);
  require(1.0 * grid.steps * grid.rows * grid.columns <= token_limit,
          "a grid of {} rows, {} columns and {} steps is past the limit of {} tokens", grid.rows,
          grid.columns, grid.steps, token_limit);
}

Placed place_image(const PlacementContext& context, const Grid& grid) {
  validate_grid(grid, context.token_limit);
  require(grid.steps == 1, "an image has 1 step, not {}: frames go in a video, with their timing",
          grid.steps);
  return place_grid(context, context.placement.image, grid, {0.0});
}

Placed place_video(const PlacementContext& context, const Segment::Video& video) {
  const GridPlacement& rule = context.placement.video;
  validate_grid(video.grid, context.token_limit);
  validate_timing(video);
  require(video.audio_tokens >= 0, "audio_tokens is {}, but a count cannot be negative", video.audio_tokens);
  require(video.audio_tokens == 0 || context.placement.sound != Sound::kRefused,
          "this convention has no rule for audio inside a video: add it as an audio segment of its own");
  context.within_limit(1.0 * video.grid.tokens() + video.audio_tokens);
  if (rule.time == Time::kSeparate) return place_separately(context, video.grid);

  // Without an axis for time, the steps of a video would lie on top of each other.
  if (!rule.is_tower() && rule.rule != Rule::kFlat && rule.rule != Rule::kDiagonal && video.grid.steps > 1) {
    context.time_axis();
  }
  std::vector<double> times(video.grid.steps);
  for (Index step = 0; step < video.grid.steps; ++step) times[step] = time_of(rule, video, step);
  Placed frames = place_grid(context, rule, video.grid, times);
  if (video.audio_tokens > 0) return interleave_audio(context, frames, video.audio_tokens);
  return frames;
}

}  // namespace polyrope
