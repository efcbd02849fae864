#include "tools/common/segments.h"

#include <algorithm>
#include <charconv>
#include <limits>
#include <optional>
#include <vector>

#include "base/naming_file.h"
#include "base/require.h"
#include "polyrope/layout_tokens.h"
#include "polyrope/patches.h"
#include "polyrope/video.h"
#include "tools/common/terminal.h"

namespace polyrope::cli {
namespace {

/// Nothing unless all of `text` is one number.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::invalid_argument || end != text.data() + text.size()) return std::nullopt;
  require(error == std::errc(), "the number {} is past the limit", text);
  return value;
}

/// "2x3" gives {2, 3}. Anything but whole numbers between the crosses gives none.
std::vector<Index> parse_sizes(std::string_view text) {
  std::vector<Index> sizes;
  for (std::size_t at = 0; at <= text.size();) {
    const std::size_t cross = std::min(text.find_first_of("xX", at), text.size());
    const auto size = parse_number<Index>(text.substr(at, cross - at));
    if (!size) return {};
    sizes.push_back(*size);
    at = cross + 1;
  }
  return sizes;
}

/// "4x2x3@0.5", or with audio, "4x2x3@0.5,audio:50".
std::optional<Segment> video_grid(std::string_view text) {
  constexpr std::string_view kAudio = ",audio:";
  const std::size_t audio_at = text.find(kAudio);
  const std::string_view frames = text.substr(0, audio_at);
  const std::size_t at = frames.find('@');
  const std::vector<Index> grid = parse_sizes(frames.substr(0, at));
  if (at == std::string_view::npos || grid.size() != 3) return std::nullopt;
  const auto seconds = parse_number<double>(frames.substr(at + 1));
  const auto tokens =
      parse_number<Index>(audio_at == std::string_view::npos ? "0" : text.substr(audio_at + kAudio.size()));
  if (!seconds || !tokens) return std::nullopt;
  return video({.rows = grid[1], .columns = grid[2], .steps = grid[0]}, *seconds, *tokens);
}

Segment image_file(const std::filesystem::path& file, const PictureSettings& settings) {
  require(settings.sizing != Sizing::kTiles,
          "{}: this model cuts an image into tiles; give image:ROWSxCOLUMNS for each tile", file.string());
  const cv::Size size = read_image(file).size();
  return naming_file(file, [&] { return image(grid_of(image_size(size, settings), settings)); });
}

Segment parse_segment(std::string_view word, const Convention& convention) {
  const std::size_t colon = word.find(':');
  const std::string_view kind = word.substr(0, colon);
  const std::string_view value = colon == std::string_view::npos ? "" : word.substr(colon + 1);
  const std::vector<Index> sizes = parse_sizes(value);

  if (kind == "text" && sizes.size() == 1) return text(sizes[0]);
  if (kind == "audio" && sizes.size() == 1) return audio(sizes[0]);
  if (kind == "image" && sizes.size() == 2) return image({.rows = sizes[0], .columns = sizes[1]});
  if (kind == "image" && sizes.empty() && !value.empty()) return image_file(value, convention.pictures);
  if (const auto clip = kind == "video" ? video_grid(value) : std::nullopt) return *clip;
  // A mistyped grid is not taken for a missing file.
  if (kind == "video" && !value.empty() && parse_sizes(value.substr(0, value.find('@'))).empty()) {
    const VideoClip clip(value, convention.pictures);
    warn(clip.damage().warning);
    return clip.segment();
  }
  fail("the segment '{}' must be {}", word, kSegmentForms);
}

/// "FILE" or "FILE@1920x1080".
void add_layout_file(std::string_view value, LayoutOptions options, const std::optional<Anchor>& screenshot,
                     Sequence& sequence) {
  const std::size_t at = value.rfind('@');
  if (at != std::string_view::npos) options.size = parse_size(value.substr(at + 1));
  const std::filesystem::path file = options.size ? value.substr(0, at) : value;
  for (const Layout& page :
       screenshot ? std::vector{read_layout(file, options)} : read_pages(file, options)) {
    warn(page.warning);
    sequence.add(screenshot ? boxes(text_boxes(page), *screenshot) : boxes(text_boxes(page)));
  }
}

}  // namespace

std::optional<cv::Size> parse_size(std::string_view text) {
  const std::vector<Index> sides = parse_sizes(text);
  if (sides.size() != 2) return std::nullopt;
  require(std::min(sides[0], sides[1]) > 0 && std::max(sides[0], sides[1]) <= std::numeric_limits<int>::max(),
          "the size {} is out of range", text);
  return cv::Size(sides[0], sides[1]);
}

std::vector<Span> add_segments(const std::vector<std::string>& words, Sequence& sequence) {
  std::vector<Span> slots;
  std::optional<Anchor> screenshot;
  LayoutOptions fitting;
  for (const std::string_view word : words) {
    const Index first = sequence.tokens();
    const std::string_view value = word.substr(word.find(':') + 1);
    if (word.starts_with("layout:") && !value.empty()) {
      add_layout_file(value, fitting, screenshot, sequence);
    } else {
      const Segment segment = parse_segment(word, sequence.convention());
      if (const auto* added = std::get_if<Segment::Image>(&segment.content)) {
        screenshot = {added->grid, sequence.cursor()};
        fitting = parse_sizes(value).empty() ? LayoutOptions{.picture = value} : LayoutOptions{};
      }
      sequence.add(segment);
    }
    slots.push_back({first, sequence.tokens()});
  }
  return slots;
}

}  // namespace polyrope::cli
