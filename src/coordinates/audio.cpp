#include <cmath>
#include <utility>

#include "coordinates/place.h"

namespace polyrope {
namespace {

// What the two streams are merged by: each token's time, or the number of its chunk.
std::vector<double> sort_keys(const PlacementContext& context, const Coordinates& stream) {
  const double chunk_size = std::floor(context.placement.chunk_seconds * context.placement.video.rate);
  const Index time_axis = context.time_axis();
  std::vector<double> keys;
  double chunk = 0;
  for (const double time : stream.col(time_axis)) {
    // As in the authors' code, a token opens one chunk at most, however far time has jumped.
    if (time - context.cursor >= (chunk + 1) * chunk_size) ++chunk;
    keys.push_back(context.placement.sound == Sound::kChunks ? chunk : time);
  }
  return keys;
}

}  // namespace

Placed interleave_audio(const PlacementContext& context, const Placed& video, Index tokens) {
  Coordinates audio = context.blank(tokens);
  place_text(context, audio);
  const std::vector<double> video_keys = sort_keys(context, video.coordinates);
  const std::vector<double> audio_keys = sort_keys(context, audio);

  Placed result{.coordinates = context.blank(video.coordinates.rows() + tokens)};
  Index next_video = 0;
  Index next_audio = 0;
  // Text resumes after the last piece placed, even if the other stream has gone further.
  Index piece_start = 0;
  std::pair<bool, double> piece;
  for (Index slot = 0; slot < result.coordinates.rows(); ++slot) {
    const bool is_audio = next_video == std::ssize(video_keys) ||
                          (next_audio < tokens && audio_keys[next_audio] < video_keys[next_video]);
    const double key = is_audio ? audio_keys[next_audio] : video_keys[next_video];
    const std::pair current(is_audio, context.placement.sound == Sound::kChunks ? key : 0);
    if (std::exchange(piece, current) != current) piece_start = slot;
    if (is_audio) {
      result.coordinates.row(slot) = audio.row(next_audio++);
      result.audio.push_back(slot);
    } else {
      result.coordinates.row(slot) = video.coordinates.row(next_video++);
    }
  }
  result.next = result.coordinates.bottomRows(result.coordinates.rows() - piece_start).maxCoeff() + 1;
  return result;
}

}  // namespace polyrope
