#include "vlm/prompt_file.h"

#include <algorithm>

#include "base/require.h"
#include "polyrope/patches.h"

namespace polyrope::vlm {
namespace {

void write_segment(SealedWriter& out, const Segment& segment) {
  out.integer(static_cast<Index>(segment.content.index()));
  if (const auto* words = std::get_if<Segment::Text>(&segment.content)) return out.integer(words->tokens);
  const auto* clip = std::get_if<Segment::Video>(&segment.content);
  const Grid& grid = clip != nullptr ? clip->grid : std::get<Segment::Image>(segment.content).grid;
  for (const Index side : {grid.rows, grid.columns, grid.steps}) out.integer(side);
  if (clip != nullptr) out.real(clip->seconds_per_step);
  if (out.flag(segment.kept.has_value())) out.list(std::span(*segment.kept));
}

Segment read_segment(SealedReader& in) {
  const auto size = [&] { return in.integer("a segment's size", 1, kDefaultTokenLimit); };
  const Index kind = in.integer("a segment's kind", 0, 2);
  if (kind == 0) return text(size());
  const Grid grid{size(), size(), size()};
  const Segment whole = kind == 1 ? image(grid) : video(grid, in.real());
  return in.flag() ? keep(whole, in.list<Index>()) : whole;
}

void write_picture(SealedWriter& out, const Picture& image, bool with_pixels) {
  const cv::Mat& first = image.frames[0];
  const std::span frames = std::span(image.frames).first(with_pixels ? image.frames.size() : 0);
  for (const Index value : std::initializer_list<Index>{image.slots.begin, image.tile.x, image.tile.y,
                                                        first.cols, first.rows, std::ssize(frames)}) {
    out.integer(value);
  }
  for (const cv::Mat& frame : frames) out.write(std::span(frame.datastart, frame.dataend));
  out.text(image.digest);
  out.list(std::span(image.tokens));
  out.list(std::span(image.groups));
}

Picture read_picture(SealedReader& in, const Prompt& prompt, const PromptFile::Stored& stored) {
  const PictureSettings& settings = prompt.sequence().convention().pictures;
  const auto number = [&](Index least, Index most) {
    return static_cast<int>(in.integer("an image's size", least, most));
  };
  Picture image{.slots = {number(0, prompt.tokens())}, .tile = {number(0, 1 << 16), number(0, 1 << 16)}};
  const int width = number(1, 1 << 24), height = number(1, 1 << 24);
  const Index frames_left = in.bytes_left() / (Index{width} * height);
  for (int frames = number(0, std::min<Index>(settings.temporal_patch, frames_left)); frames > 0; --frames) {
    cv::Mat& frame = image.frames.emplace_back(height, width, CV_8UC3);
    in.read(std::span(frame.data, frame.total() * frame.elemSize()));
  }
  image.digest = in.text("a digest's length");
  if (image.frames.empty()) {
    require(stored.contains(image.digest), "it is damaged: an image has no pixels");
    image.frames = stored.at(image.digest)->frames;
  }
  image.tokens = in.list<Index>();
  image.groups = in.list<Index>();
  image.slots.end = image.slots.begin + std::ssize(image.tokens);

  const auto all_below = [](const std::vector<Index>& list, Index end) {
    return std::ranges::all_of(list, [&](Index each) { return each >= 0 && each < end; });
  };
  const Index tokens = grid_of(image.frames[0].size(), settings).tokens(),
              patches = tokens * settings.merge * settings.merge;
  require(!image.tokens.empty() && image.slots.end <= prompt.tokens() && all_below(image.tokens, tokens) &&
              (image.groups.empty() || std::ssize(image.groups) == patches) &&
              all_below(image.groups, patches),
          "it is damaged: an image does not fit its slots");
  return image;
}

}  // namespace

PromptFile::Stored PromptFile::images_of(const Prompt& prompt) {
  Stored images;
  for (const Picture& image : prompt.pictures()) images.emplace(image.digest, &image);
  return images;
}

void PromptFile::write(SealedWriter& out, const Prompt& prompt, const Stored& stored) {
  out.list(std::span(prompt.ids_));
  out.integer(std::ssize(prompt.segments_));
  for (const Segment& segment : prompt.segments_) write_segment(out, segment);
  out.integer(std::ssize(prompt.images_));
  for (const Picture& image : prompt.images_) write_picture(out, image, !stored.contains(image.digest));
}

Prompt PromptFile::read(SealedReader& in, const Convention& convention, const Stored& stored) {
  Prompt prompt(convention);
  prompt.ids_ = in.list<TokenId>();
  for (Index left = in.count("the number of segments", 1); left > 0; --left)
    prompt.add_segment(read_segment(in));
  require(prompt.sequence().tokens() == prompt.tokens(), "it is damaged: a prompt's segments and ids differ");
  for (Index left = in.count("the number of images", 1); left > 0; --left)
    prompt.images_.push_back(read_picture(in, prompt, stored));
  return prompt;
}

}  // namespace polyrope::vlm
