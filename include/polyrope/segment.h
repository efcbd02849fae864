#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "polyrope/angles.h"
#include "polyrope/types.h"

namespace polyrope {

/// The tokens of an image or a video, after patch merging. They are listed by step, row and column.
/// transformers' image_grid_thw counts patches instead: divide its h and w by spatial_merge_size.
struct Grid {
  Index rows = 0;
  Index columns = 0;
  Index steps = 1;

  constexpr Index tokens() const { return steps * rows * columns; }
  bool operator==(const Grid&) const = default;
};

/// An element of a screen or a page. Its edges are fractions of the page's sides, from 0 to 1.
struct TextBox {
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;
  Index tokens = 1;
  int depth = 0;  ///< how deeply it is nested
};

/// A screenshot in a sequence: its grid, and the sequence's cursor just before it was added.
struct Anchor {
  Grid grid;
  double cursor = 0;
};

/// A run of tokens of one kind. Make one with the functions below and give it to Sequence::add().
struct Segment {
  struct Text {
    Index tokens = 0;
  };
  struct Image {
    Grid grid;
  };
  struct Video {
    Grid grid;
    double seconds_per_step = 0;
    std::vector<double> seconds;  ///< if the steps are uneven
    Index audio_tokens = 0;
  };
  struct Boxes {
    std::vector<TextBox> elements;
    std::optional<Anchor> anchor;
  };
  struct Placed {
    Coordinates coordinates;
    std::optional<double> next;
  };

  std::variant<Text, Image, Video, Boxes, Placed> content;
  std::optional<std::vector<Index>> kept;
};

Segment text(Index tokens);
/// Audio on its own is placed as text is.
Segment audio(Index tokens);
Segment image(const Grid& grid);
/// A step is one temporal patch: two frames sampled at 2 a second make a step of 1 second. With
/// `audio_tokens`, the video's audio shares its timeline; audio_slots() says which tokens are which.
Segment video(const Grid& grid, double seconds_per_step, Index audio_tokens = 0);
/// A video with the time of each step. Only the differences from the first matter.
Segment video_at(const Grid& grid, std::vector<double> seconds);
/// One page of elements on their own, for a convention with layout axes such as the "layout" preset.
Segment boxes(std::vector<TextBox> elements);
/// Elements whose tokens take the row and column of the patches under them, and keep their order in time.
Segment boxes(std::vector<TextBox> elements, const Anchor& screenshot);
/// Tokens at the caller's own coordinates. The cursor goes to `next`, or else past the largest of them.
Segment placed(Coordinates coordinates, std::optional<double> next = {});
/// Only the tokens of `segment` with these rising indices. They, and all that follows, keep their
/// coordinates.
Segment keep(Segment segment, std::vector<Index> kept);

}  // namespace polyrope
