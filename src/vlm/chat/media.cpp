#include "vlm/chat/media.h"

#include <algorithm>
#include <chrono>
#include <opencv2/core.hpp>

#include "base/require.h"
#include "polyrope/patches.h"
#include "polyrope/set_of_marks.h"
#include "polyrope/tiles.h"
#include "vlm/chat/video_captions.h"
#include "vlm/layers/patch_groups.h"
#include "vlm/model_parts.h"
#include "vlm/stopwatch.h"

namespace polyrope::vlm {
namespace {

/// How often decoding reports while it gives no frame, so that the caller can end it.
constexpr std::chrono::milliseconds kDecodingReportInterval{100};

/// The elements' boxes, which are all that selection reads, as one tile sees them.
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

/// The share of a video's kept tokens that falls in one step, counted from that step's start.
Kept kept_in_step(const Kept& kept, const Grid& grid, Index step) {
  if (!kept) return {};
  const Index each = grid.rows * grid.columns;
  const Span tokens{step * each, (step + 1) * each};
  std::vector<Index> own(std::lower_bound(kept->begin(), kept->end(), tokens.begin),
                         std::lower_bound(kept->begin(), kept->end(), tokens.end));
  for (Index& token : own) token -= tokens.begin;
  return own;
}

/// Replaces each frame that looks like the last new one by that frame, so that a still scene's steps have one
/// digest and are encoded once. Only whole frames qualify: the encoder spreads a change over the regions that
/// did not change, so their old features would give the old answer.
void merge_still_frames(std::span<cv::Mat> frames) {
  for (std::size_t i = 1; i < frames.size(); ++i) {
    if (cv::norm(frames[i], frames[i - 1], cv::NORM_INF) <= kAlikeLevels) frames[i] = frames[i - 1];
  }
}

/// Writes what a processor puts in the place of one placeholder.
class MediaWriter {
 public:
  MediaWriter(const Model& model, const AnswerOptions& options, const ContextRoom& room);

  void write(const std::string& /*text*/) {}
  void write(const cv::Mat& image, const Layout* layout = nullptr);
  void write(const Screenshot& screenshot);
  void write(const Video& video);
  /// Merges the patches of what was written, if that is asked for, and counts them.
  void finish();

  Media media;

 private:
  void write_tiles(const cv::Mat& image, const Layout* layout);
  /// Qwen3-VL's: a timestamp and a block for each step.
  void write_timestamped_steps(const VideoClip& clip, std::span<const cv::Mat> frames, const Kept& kept);
  /// SmolVLM2's: a caption and an image for each frame.
  void write_captioned_frames(const VideoClip& clip, std::span<const cv::Mat> frames, const Kept& kept);
  /// Also counts the tokens.
  Kept select(std::span<const cv::Mat> frames, const Layout* layout = nullptr);
  void add_markup(std::string markup) { media.pieces.emplace_back(std::move(markup)); }
  /// A new piece, to add visual tokens to.
  Prompt& add_block() { return std::get<Prompt>(media.pieces.emplace_back(empty_)); }

  const Architecture& architecture_;
  const VisualMarkup& markup_;
  PictureSettings settings_;
  std::optional<Index> max_pixels_;
  std::optional<SelectOptions> select_;  // only if it drops tokens
  bool merges_;
  Offer offer_;
  Prompt empty_;
  const Progress& progress_;
  const ContextRoom& room_;
};

MediaWriter::MediaWriter(const Model& model, const AnswerOptions& options, const ContextRoom& room)
    : architecture_(Model::Parts::of(model).architecture),
      markup_(architecture_.family.markup),
      settings_(model.convention().pictures),
      max_pixels_(options.max_pixels),
      select_(options.select && options.select->keep ? options.select : std::nullopt),
      merges_(options.merge_patches || (options.select && !options.select->keep)),
      offer_(options.offer),
      empty_(model.convention()),
      progress_(options.progress),
      room_(room) {
  require(architecture_.family.has_vision(), "this {} model reads only text, not images or video",
          architecture_.family.model_type);
  if (options.select) options.select->validate();
  if (!max_pixels_) return;
  settings_.image_pixels = {.min = std::min<Index>(settings_.image_pixels.min, *max_pixels_),
                            .max = *max_pixels_};
}

Kept MediaWriter::select(std::span<const cv::Mat> frames, const Layout* layout) {
  const Index all = grid_of(frames[0].size(), settings_, std::ssize(frames)).tokens();
  media.visual_tokens += all;
  if (!select_) return {};
  SelectOptions options = *select_;
  if (layout != nullptr) options.layout = layout;
  std::vector<Index> kept = select_tokens(frames, settings_, options);
  media.dropped_tokens += all - std::ssize(kept);
  return kept;
}

void MediaWriter::write(const cv::Mat& image, const Layout* layout) {
  if (layout == nullptr && select_) layout = select_->layout;
  const cv::Mat bgr = to_bgr(image);
  media.original_size = bgr.size();
  if (settings_.sizing == Sizing::kTiles) return write_tiles(bgr, layout);
  media.resized_size = image_size(media.original_size, settings_);
  const cv::Mat resized = resample(bgr, media.resized_size);
  add_block().add_image(architecture_.image_token, resized, select({&resized, 1}, layout));
}

void MediaWriter::write(const Screenshot& screenshot) {
  const Layout& layout = media.layout.emplace(screenshot.layout);
  write(offer_ == Offer::kMarks ? draw_numbers(screenshot.image, layout) : screenshot.image,
        select_ ? &layout : nullptr);
  if (offer_ != Offer::kNothing) media.description = describe_layout(layout);
}

void MediaWriter::write_tiles(const cv::Mat& image, const Layout* layout) {
  const auto write_tile = [&](const std::string& label, const cv::Mat& tile, const Layout* elements,
                              cv::Point place = {}) {
    add_markup(markup_.open + label);
    add_block().add_image(architecture_.image_token, tile, select({&tile, 1}, elements), place);
  };
  const Tiles tiles = cut_tiles(image, settings_, max_pixels_);
  for (std::size_t row = 0; row < tiles.rows.size(); ++row) {
    for (std::size_t column = 0; column < tiles.rows[row].size(); ++column) {
      const Layout own = layout ? within_tile(*layout, tiles, cv::Point(column, row)) : Layout();
      write_tile(fmt::format(fmt::runtime(markup_.tile_label), row + 1, column + 1), tiles.rows[row][column],
                 layout ? &own : nullptr, cv::Point(column, row));
    }
    add_markup(row + 1 < tiles.rows.size() ? "\n" : "\n\n");
  }
  write_tile(markup_.overview_label, tiles.overview, layout);
  add_markup(markup_.close);
}

void MediaWriter::write(const Video& video) {
  require(markup_.takes_video, "this {} model reads images, but not video", architecture_.family.model_type);
  const std::string task = "decoding " + (video.bytes ? "the video" : video.source.string());
  std::vector<cv::Mat> frames;
  Index total = 1;  // until the frames are chosen
  Stopwatch since_report;
  const auto report = [&] {
    if (progress_) progress_(task, std::ssize(frames), total);
    since_report = {};
  };
  const auto report_if_due = [&] {
    if (since_report.elapsed() >= kDecodingReportInterval) report();
  };
  const VideoClip clip = video.bytes ? VideoClip(video.bytes, settings_, video.options, report_if_due)
                                     : VideoClip(video.source, settings_, video.options, report_if_due);
  ContextRoom(room_).take(clip.grid().tokens());  // before any frame is kept
  total = std::ssize(clip.frames());
  report();
  const auto keep = [&](std::span<const cv::Mat> step) {
    frames.insert(frames.end(), step.begin(), step.end());
    report();
  };
  const VideoDamage damage = clip.for_each_step(keep, report_if_due);
  media.warnings.push_back(damage.warning);
  if (merges_) merge_still_frames(frames);
  const Kept kept = select(frames);
  if (markup_.tiled()) return write_captioned_frames(clip, frames, kept);
  if (!markup_.timestamp.empty()) return write_timestamped_steps(clip, frames, kept);
  add_block().add_video(architecture_.video_token, frames, clip.seconds_per_step(), kept);
}

// Here and below, a step keeps its time even if it keeps no token.
void MediaWriter::write_timestamped_steps(const VideoClip& clip, std::span<const cv::Mat> frames,
                                          const Kept& kept) {
  media.replaces_markers = true;
  for (Index step = 0; step < clip.grid().steps; ++step) {
    add_markup(fmt::format(fmt::runtime(markup_.timestamp), clip.step_seconds()[step]) + markup_.open);
    add_block().add_video(architecture_.video_token,
                          frames.subspan(step * settings_.temporal_patch, settings_.temporal_patch),
                          clip.seconds_per_step(), kept_in_step(kept, clip.grid(), step));
    add_markup(markup_.close);
  }
}

void MediaWriter::write_captioned_frames(const VideoClip& clip, std::span<const cv::Mat> frames,
                                         const Kept& kept) {
  add_markup(video_introduction(std::ssize(frames), clip.duration()));
  for (Index step = 0; step < clip.grid().steps; ++step) {
    add_markup(frame_caption(clip.step_seconds()[step]) + markup_.open + markup_.overview_label);
    add_block().add_image(architecture_.image_token, frames[step], kept_in_step(kept, clip.grid(), step));
    add_markup(markup_.close);
  }
  add_markup(kVideoEnding);
}

void MediaWriter::finish() {
  for (auto& piece : media.pieces) {
    auto* block = std::get_if<Prompt>(&piece);
    if (block == nullptr) continue;
    if (merges_) block->merge_patches();
    for (const Picture& image : block->pictures()) {
      media.patches += (image.frames[0].size() / settings_.patch).area();
      media.encoder_rows += image.encoder_rows(settings_);
    }
  }
}

}  // namespace

Media prepare_media(const Model& model, const Part& part, const AnswerOptions& options, ContextRoom& room) {
  MediaWriter writer(model, options, room);
  writer.media.kind = std::holds_alternative<Video>(part) ? Media::kVideo : Media::kImage;
  std::visit([&](const auto& content) { writer.write(content); }, part);
  room.take(writer.media.visual_tokens);
  writer.finish();
  return std::move(writer.media);
}

Placeholder placeholder_of(Media::Kind kind, const Architecture& architecture, const Tokenizer& tokenizer) {
  const VisualMarkup& markup = architecture.family.markup;
  if (!architecture.family.has_vision() || (kind == Media::kVideo && !markup.takes_video)) return {};
  const std::string name(
      tokenizer.bytes_of(kind == Media::kVideo ? architecture.video_token : architecture.image_token));
  if (!markup.tiled()) return {name, markup.open + name + markup.close};
  // Tiles bring their own markers, and the frames of a video are tiles too, so it has no token.
  return kind == Media::kVideo ? Placeholder{"<video>", "<video>"} : Placeholder{name, name};
}

}  // namespace polyrope::vlm
