#pragma once

#include <string>

namespace polyrope {

/// Where the tokens of an image or a video go. c is the cursor, and t the time of a token's step.
enum class Rule {
  kGrid,         ///< (c + t, c + row, c + column); with a single axis, as kFlat
  kFlat,         ///< one after another, `stride` apart, as text is
  kReset,        ///< (c + t, row, column)
  kDiagonal,     ///< each step is centred on (c + t, c + t, c + t)
  kCentred,      ///< centred on the positions that as many text tokens would take
  kSymmetric,    ///< four axes: the distance from each corner
  kCircle,       ///< on a circle around the line that text follows
  kPatches,      ///< a vision encoder: (row, column) of each patch, whatever the cursor
  kUnitPatches,  ///< as kPatches, with the centres of the patches spread over -1 to 1
};

/// The time of a video's step.
enum class Time {
  kSteps,     ///< rate x its number
  kSeconds,   ///< rate x its seconds
  kSeparate,  ///< none: each step is placed as an image of its own
};

/// Where the cursor goes after a segment.
enum class Resume {
  kPastLargest,  ///< the largest coordinate + 1
  kPastTime,     ///< the last time + 1
  kNextWhole,    ///< the largest coordinate, rounded up, + 1
  kPastTokens,   ///< where as many text tokens would leave it
};

struct GridPlacement {
  Rule rule = Rule::kGrid;
  Time time = Time::kSteps;
  double rate = 1;
  /// Rounds times down, from a product in f32 as the models' authors form it.
  bool whole_times = false;
  Resume resume = Resume::kPastLargest;

  /// kFlat: the distance between tokens.
  double stride = 1;
  /// kCircle: the radius, and the weight of a token's direction against its place in reading order.
  double radius = 10;
  double blend = 0.5;
  /// Vision encoders: the patches on a side of one token, whether a token's patches are listed together or
  /// the image row by row, and the coordinate of the first patch.
  int merge = 1;
  bool merge_order = true;
  double origin = 0;

  /// Whether the rule is a vision encoder's.
  bool is_tower() const { return rule == Rule::kPatches || rule == Rule::kUnitPatches; }
  bool operator==(const GridPlacement&) const = default;
};

/// How a video's audio is interleaved with it. Both start at the cursor, and audio moves on by 1 a token.
enum class Sound {
  kRefused,
  kChunks,  ///< a chunk of video, then the same chunk of audio
  kByTime,  ///< token by token, video first on ties
};

/// The rules that give tokens their coordinates. An axis that a rule does not mention follows time.
struct Placement {
  GridPlacement image;
  GridPlacement video;
  Sound sound = Sound::kRefused;
  double chunk_seconds = 2;
  /// The distance between text tokens. 0 in a vision encoder, whose class and register tokens are not
  /// rotated.
  double text_stride = 1;
  /// What a page's side spans, for boxes on their own. Their centres go on the row and column axes, and the
  /// rest on the axes named width, height and depth, if there are any.
  double page_extent = 100;
  std::string row_axis = "h";
  std::string column_axis = "w";

  /// Throws, naming the field, if a value is out of range.
  void validate() const;
  bool operator==(const Placement&) const = default;
};

}  // namespace polyrope
