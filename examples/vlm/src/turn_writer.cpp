#include "turn_writer.h"

#include <algorithm>

#include "polyrope/patches.h"
#include "support/require.h"
#include "tiles.h"

namespace polyrope::vlm {

TurnWriter::TurnWriter(const Model& model, ChatFormat format, Prompt& prompt, std::optional<Index> max_pixels)
    : architecture_(model.parts().architecture),
      markup_(architecture_.family.markup),
      settings_(model.convention().pictures),
      max_pixels_(max_pixels),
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

void TurnWriter::write(const cv::Mat& image) {
  const cv::Mat bgr = to_bgr(image);
  original_size = bgr.size();
  if (settings_.sizing == Sizing::kTiles) return write_tiles(bgr);
  resized_size = image_size(original_size, settings_);
  tokens_.markup(markup_.open);
  flushed().add_image(architecture_.image_token, resample(bgr, resized_size));
  tokens_.markup(markup_.close);
}

void TurnWriter::write_tiles(const cv::Mat& image) {
  const auto write_tile = [&](const std::string& label, const cv::Mat& tile) {
    tokens_.markup(markup_.open + label);
    flushed().add_image(architecture_.image_token, tile);
  };
  const Tiles tiles = cut_tiles(image, settings_, max_pixels_);
  for (std::size_t row = 0; row < tiles.rows.size(); ++row) {
    for (std::size_t column = 0; column < tiles.rows[row].size(); ++column) {
      write_tile(fmt::format(fmt::runtime(markup_.tile_label), row + 1, column + 1), tiles.rows[row][column]);
    }
    tokens_.markup(row + 1 < tiles.rows.size() ? "\n" : "\n\n");
  }
  write_tile(markup_.overview_label, tiles.overview);
  tokens_.markup(markup_.close);
}

void TurnWriter::write(const Video& video) {
  require(markup_.video, "video is not supported for {} models; give its frames as pictures",
          architecture_.family.model_type);
  const VideoClip clip(video.source, settings_, video.options);
  const auto write_block = [&](std::span<const cv::Mat> frames) {
    tokens_.markup(markup_.open);
    flushed().add_video(architecture_.video_token, frames, clip.seconds_per_step());
    tokens_.markup(markup_.close);
  };

  if (markup_.timestamp.empty()) {
    std::vector<cv::Mat> frames;
    clip.for_each_step(
        [&](std::span<const cv::Mat> step) { frames.insert(frames.end(), step.begin(), step.end()); });
    return write_block(frames);
  }
  auto seconds = clip.step_seconds().begin();
  clip.for_each_step([&](std::span<const cv::Mat> step) {
    tokens_.markup(fmt::format(fmt::runtime(markup_.timestamp), *seconds++));
    write_block(step);
  });
}

}  // namespace polyrope::vlm
