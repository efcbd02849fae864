#include "polyrope/segment.h"

#include <utility>

#include "base/require.h"

namespace polyrope {

Segment text(Index tokens) { return {Segment::Text{tokens}}; }

Segment audio(Index tokens) { return text(tokens); }

Segment image(const Grid& grid) { return {Segment::Image{grid}}; }

Segment video(const Grid& grid, double seconds_per_step, Index audio_tokens) {
  return {Segment::Video{.grid = grid, .seconds_per_step = seconds_per_step, .audio_tokens = audio_tokens}};
}

Segment video_at(const Grid& grid, std::vector<double> seconds) {
  return {Segment::Video{.grid = grid, .seconds = std::move(seconds)}};
}

Segment boxes(std::vector<TextBox> elements) { return {Segment::Boxes{std::move(elements)}}; }

Segment boxes(std::vector<TextBox> elements, const Anchor& screenshot) {
  return {Segment::Boxes{std::move(elements), screenshot}};
}

Segment placed(Coordinates coordinates, std::optional<double> next) {
  return {Segment::Placed{std::move(coordinates), next}};
}

Segment keep(Segment segment, std::vector<Index> kept) {
  require(!segment.kept,
          "this segment already keeps a subset of its tokens: give one list for the whole segment");
  segment.kept = std::move(kept);
  return segment;
}

}  // namespace polyrope
