#include "vlm/chat/turn_writer.h"

#include <algorithm>

#include "base/require.h"
#include "polyrope/patches.h"
#include "polyrope/tiles.h"

namespace polyrope::vlm {
namespace {

/// The elements as one tile sees them.
Layout within_tile(Layout layout, const Tiles& tiles, cv::Point tile) {
  const cv::Size side = tiles.overview.size();
  const Transform to_tile =
      Transform::resize(layout.size, cv::Size2d(tiles.rows[0].size(), tiles.rows.size()))
          .then(Transform::scroll(tile))
          .then(Transform::resize({1, 1}, side));
  for (LayoutElement& element : layout.elements) element.box = to_tile(element.box);
  layout.size = side;
  return layout;
}

/// The share of a video's kept tokens that falls in `tokens`, counted from its start.
Kept kept_among(const Kept& kept, Span tokens) {
  if (!kept) return {};
  std::vector<Index> own(std::lower_bound(kept->begin(), kept->end(), tokens.begin),
                         std::lower_bound(kept->begin(), kept->end(), tokens.end));
  for (Index& token : own) token -= tokens.begin;
  return own;
}

}  // namespace

TurnWriter::TurnWriter(const Model& model, ChatFormat format, Prompt& prompt, std::optional<Index> max_pixels,
                       const std::optional<SelectOptions>& select)
    : architecture_(model.parts().architecture),
      markup_(architecture_.family.markup),
      settings_(model.convention().pictures),
      max_pixels_(max_pixels),
      select_(select),
      format_(std::move(format)),
      prompt_(prompt),
      tokens_(model.tokenizer()) {
  if (!max_pixels) return;
  require(*max_pixels > 0, "max_pixels is {}, but must be above 0", *max_pixels);
  settings_.image_pixels = {.min = std::min<Index>(settings_.image_pixels.min, *max_pixels),
                            .max = *max_pixels};
}

void TurnWriter::begin(const std::optional<std::string>& system) {
  if (prompt_.tokens() > 0) return end_turn();
  tokens_.markup(format_.opening);
  if (const std::optional<std::string>& text = system ? system : format_.default_system) {
    tokens_.markup(format_.system);
    tokens_.markup(format_.before_text);
    write(*text);
    end_turn();
  }
}

void TurnWriter::question(const std::vector<Part>& parts) {
  require(!parts.empty(), "the question is empty: give it text, a picture or a video");
  tokens_.markup(format_.user);
  if (std::holds_alternative<std::string>(parts[0])) tokens_.markup(format_.before_text);
  for (const Part& part : parts) {
    require(std::holds_alternative<std::string>(part) || architecture_.family.sees(),
            "this {} model reads only text, not pictures or video", architecture_.family.model_type);
    std::visit([&](const auto& content) { write(content); }, part);
  }
  end_turn();
  tokens_.markup(format_.assistant);
  flushed();
}

void TurnWriter::end_turn() {
  tokens_.markup(format_.end_of_turn);
  tokens_.markup(format_.after_turn);
}

Prompt& TurnWriter::flushed() {
  prompt_.add_tokens(tokens_.take());
  return prompt_;
}

void TurnWriter::write(const std::string& text) {
  const char* space = format_.trims ? " \t\r\n" : "";
  const std::size_t first = std::min(text.find_first_not_of(space), text.size());
  tokens_.text(std::string_view(text).substr(first, text.find_last_not_of(space) + 1 - first));
}

Kept TurnWriter::select(std::span<const cv::Mat> frames, const Layout* layout) {
  const Index all = grid_of(frames[0].size(), settings_, std::ssize(frames)).tokens();
  visual_tokens += all;
  if (!select_) return {};
  SelectOptions options = *select_;
  if (layout != nullptr) options.layout = layout;
  std::vector<Index> kept = select_tokens(frames, settings_, options);
  dropped_tokens += all - std::ssize(kept);
  return kept;
}

void TurnWriter::write(const cv::Mat& image, const Layout* layout) {
  if (layout == nullptr && select_) layout = select_->layout;
  const cv::Mat bgr = to_bgr(image);
  original_size = bgr.size();
  if (settings_.sizing == Sizing::kTiles) return write_tiles(bgr, layout);
  resized_size = image_size(original_size, settings_);
  tokens_.markup(markup_.open);
  const cv::Mat resized = resample(bgr, resized_size);
  flushed().add_image(architecture_.image_token, resized, select({&resized, 1}, layout));
  tokens_.markup(markup_.close);
}

void TurnWriter::write_tiles(const cv::Mat& image, const Layout* layout) {
  const auto write_tile = [&](const std::string& label, const cv::Mat& tile, const Layout* elements,
                              cv::Point place = {}) {
    tokens_.markup(markup_.open + label);
    flushed().add_image(architecture_.image_token, tile, select({&tile, 1}, elements), place);
  };
  const Tiles tiles = cut_tiles(image, settings_, max_pixels_);
  for (std::size_t row = 0; row < tiles.rows.size(); ++row) {
    for (std::size_t column = 0; column < tiles.rows[row].size(); ++column) {
      const Layout own = layout ? within_tile(*layout, tiles, cv::Point(column, row)) : Layout();
      write_tile(fmt::format(fmt::runtime(markup_.tile_label), row + 1, column + 1), tiles.rows[row][column],
                 layout ? &own : nullptr, cv::Point(column, row));
    }
    tokens_.markup(row + 1 < tiles.rows.size() ? "\n" : "\n\n");
  }
  write_tile(markup_.overview_label, tiles.overview, layout);
  tokens_.markup(markup_.close);
}

void TurnWriter::write(const Video& video) {
  require(markup_.video, "video is not supported for {} models; give its frames as pictures",
          architecture_.family.model_type);
  const VideoClip clip(video.source, settings_, video.options);
  const auto write_block = [&](std::span<const cv::Mat> frames, const Kept& kept) {
    tokens_.markup(markup_.open);
    flushed().add_video(architecture_.video_token, frames, clip.seconds_per_step(), kept);
    tokens_.markup(markup_.close);
  };

  std::vector<cv::Mat> frames;
  clip.for_each_step(
      [&](std::span<const cv::Mat> step) { frames.insert(frames.end(), step.begin(), step.end()); });
  const Kept kept = select(frames);
  if (markup_.timestamp.empty()) return write_block(frames, kept);

  // A step keeps its timestamp even if it keeps no token.
  const Index each = clip.grid().rows * clip.grid().columns;
  for (Index step = 0; step < clip.grid().steps; ++step) {
    const auto rest = std::span(frames).subspan(step * settings_.temporal_patch);
    tokens_.markup(fmt::format(fmt::runtime(markup_.timestamp), clip.step_seconds()[step]));
    write_block(rest.first(std::min<std::size_t>(settings_.temporal_patch, rest.size())),
                kept_among(kept, {step * each, (step + 1) * each}));
  }
}

}  // namespace polyrope::vlm
