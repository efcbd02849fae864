#include "tools/plot/attended.h"

#include <fmt/ranges.h>

#include <numeric>

#include "base/bounds.h"
#include "base/naming_file.h"
#include "polyrope/attention_weights.h"
#include "polyrope/patches.h"
#include "polyrope/sequence.h"
#include "tools/common/layer.h"
#include "tools/common/tensor_files.h"
#include "tools/common/terminal.h"
#include "tools/plot/figures.h"
#include "tools/plot/panels.h"

namespace polyrope::cli {
namespace {

/// The image or the video as the model would size it.
struct SizedMedium {
  std::vector<cv::Mat> frames;
  Grid grid;
  Segment segment;
  /// The panels, whose slots are not filled in yet.
  std::vector<Panel> panels;
};

SizedMedium sized_image(const AttentionRequest& request, PictureSettings settings) {
  cv::Size size;
  if (request.grid) {
    size = parse_grid(*request.grid) * settings.patch * settings.merge;
  } else {
    require(
        settings.sizing == Sizing::kArea,
        "this model does not size an image by its area: give its --grid, or run a checkpoint with --prompt");
    if (request.max_pixels) {
      settings.image_pixels = {std::min<Index>(settings.image_pixels.min, *request.max_pixels),
                               *request.max_pixels};
    }
    size = image_size(request.image.size(), settings);
  }
  const Grid grid = grid_of(size, settings);
  return {{resample(request.image, size)}, grid, polyrope::image(grid), {{"image", request.image}}};
}

SizedMedium sized_medium(const AttentionRequest& request, const PictureSettings& settings) {
  if (!request.video) return sized_image(request, settings);
  const VideoClip clip(*request.video, settings, request.sampling);
  SizedMedium medium{.grid = clip.grid(), .segment = clip.segment()};
  const VideoDamage damage = clip.for_each_step([&](std::span<const cv::Mat> step) {
    medium.frames.insert(medium.frames.end(), step.begin(), step.end());
    medium.panels.push_back({step_name(clip, std::ssize(medium.panels)), step[0]});
  });
  warn(damage.warning);
  return medium;
}

/// A vision encoder reads patches token by token, and within a token row by row.
cv::Mat_<int> patch_slots(const Grid& grid, int merge, Index first) {
  const cv::Mat_<int> tokens = consecutive_slots(grid, 0);
  cv::Mat_<int> slots(tokens.size() * merge);
  for (int row = 0; row < slots.rows; ++row) {
    for (int column = 0; column < slots.cols; ++column) {
      slots(row, column) =
          first + (tokens(row / merge, column / merge) * merge + row % merge) * merge + column % merge;
    }
  }
  return slots;
}

std::vector<std::string> changes_by(const ModelFlags& flags) {
  return flags.changes.changes_to(Convention::load(flags.model, {.tower = flags.tower}));
}

Index slot_at(const Panel& panel, double across, double down) {
  const auto cell = [](double share, int cells) { return std::min<int>(share * cells, cells - 1); };
  return panel.slots(cell(down, panel.slots.rows), cell(across, panel.slots.cols));
}

}  // namespace

cv::Mat_<int> consecutive_slots(const Grid& grid, Index first) {
  cv::Mat_<int> slots(grid.rows, grid.columns);
  std::iota(slots.begin(), slots.end(), first);
  return slots;
}

std::string last_name(const std::filesystem::path& path) { return (path / "").parent_path().filename(); }

std::string step_name(const VideoClip& clip, Index step) {
  return fmt::format("{:.3g} s", clip.step_seconds().at(step));
}

std::optional<Index> AttentionRequest::chosen_slot(const std::vector<Panel>& panels, Index tokens) const {
  if (slot) {
    require_within("--token", *slot, -tokens, tokens - 1);
    return *slot < 0 ? *slot + tokens : *slot;
  }
  if (at.empty()) return std::nullopt;
  require_within("X of --at", at[0], 0, 1);
  require_within("Y of --at", at[1], 0, 1);
  const double panel = at.size() > 2 ? at[2] : 0;
  require_within("PANEL of --at", panel, 0, std::ssize(panels) - 1);
  require(panel == std::floor(panel), "PANEL of --at is {}, but must be a whole number", panel);
  return slot_at(panels[static_cast<std::size_t>(panel)], at[0], at[1]);
}

Eigen::RowVectorXf AttentionRequest::mean_of_heads(const TokenMatrix<>& weights) const {
  if (heads.empty()) return weights.colwise().mean();
  for (const Index head : heads) require_within("a head in --heads", head, 0, weights.rows() - 1);
  return weights(heads, Eigen::all).colwise().mean();
}

std::string AttentionRequest::heads_label() const {
  if (heads.empty()) return "all heads";
  return fmt::format("head{} {}", heads.size() > 1 ? "s" : "", fmt::join(heads, ", "));
}

Attended attend_seeded(const AttentionRequest& request) {
  Sequence sequence(request.model.load_for_angles());
  const Convention& convention = sequence.convention();
  const SizedMedium medium = sized_medium(request, convention.pictures);
  sequence.add(medium.segment);
  const Angles angles = sequence.angles(AngleOptions{.layer = request.model.layer});

  Attended attended{.panels = medium.panels, .changes = changes_by(request.model)};
  const Index each = medium.grid.rows * medium.grid.columns;
  for (Index step = 0; step < medium.grid.steps; ++step) {
    attended.panels[step].slots = consecutive_slots(medium.grid, step * each);
  }
  attended.slot =
      request.chosen_slot(attended.panels, sequence.tokens()).value_or(slot_at(attended.panels[0], 0.5, 0.5));

  Context cpu(request.loading.cpu);
  const RotaryTable& table = angles.table();
  const demo::Layer layer = demo::seeded_layer(cpu, cut_patches(medium.frames, convention.pictures), {},
                                               table.head_dim * table.heads());
  const ConstView keys(layer.keys, demo::kHeads * table.heads());
  attended.weights = request.mean_of_heads(attention_weights(
      cpu, keys.tokens({attended.slot, attended.slot + 1}), keys, angles, {.slot = attended.slot}));
  attended.caption =
      fmt::format("{}, {}. The projections are seeded, not trained: the map shows nearness and likeness.",
                  convention.name + table_label(request.model), request.heads_label());
  return attended;
}

Attended attend_tensors(const AttentionRequest& request) {
  const TensorInput input(request.model, *request.tensors);
  const ConstView q = input.rotatable("q", true), k = input.rotatable("k");
  require_finite(input.file, "q");
  require_finite(input.file, "k");
  const SizedMedium medium = sized_medium(request, input.convention.pictures);
  const bool in_encoder = request.model.tower == Tower::kVision;
  const int merge = in_encoder ? input.convention.pictures.merge : 1;
  const Index each = medium.grid.rows * medium.grid.columns * merge * merge;

  const std::vector<Index>& firsts = request.first_slots;
  require(!firsts.empty() || each * medium.grid.steps == k.tokens(),
          "{}: there are {} keys and the image has {}, so say with --first at which slot it begins",
          *request.tensors, k.tokens(), each * medium.grid.steps);
  require(firsts.size() <= 1 || std::ssize(firsts) == medium.grid.steps,
          "--first has {} slots, but needs one, or one for each of the {} steps", firsts.size(),
          medium.grid.steps);
  Attended attended{.panels = medium.panels, .changes = changes_by(request.model)};
  for (Index step = 0, next = 0; step < medium.grid.steps; ++step, next += each) {
    if (step < std::ssize(firsts)) {
      require(firsts[step] >= next, "--first has the slot {}, but it must be at least {}", firsts[step],
              next);
      next = firsts[step];
    }
    require(next <= k.tokens() - each, "{}: there are {} keys, too few for {} rows of {} from slot {}",
            *request.tensors, k.tokens(), medium.grid.rows * merge, medium.grid.columns * merge, next);
    attended.panels[step].slots = patch_slots(medium.grid, merge, next);
  }

  attended.slot = request.chosen_slot(attended.panels, k.tokens()).value_or(k.tokens() - 1);
  const Index query = attended.slot - (k.tokens() - q.tokens());
  require(query >= 0, "{}: slot {} has no query, since 'q' holds only the last {} tokens", *request.tensors,
          attended.slot, q.tokens());
  const Index seen = request.causal.value_or(!in_encoder) ? attended.slot + 1 : k.tokens();
  Context cpu(request.loading.cpu);
  attended.weights = request.mean_of_heads(naming_file(*request.tensors, [&] {
    return attention_weights(cpu, q.tokens({query, query + 1}), k.tokens({0, seen}),
                             input.angles(input.all()), {.slot = attended.slot});
  }));
  attended.caption = fmt::format("{}, {}, from {}.", input.convention.name + table_label(request.model),
                                 request.heads_label(), last_name(*request.tensors));
  return attended;
}

}  // namespace polyrope::cli
