#include <cmath>
#include <utility>

#include "coordinates/place.h"

namespace polyrope {
namespace {

// When each token of a stream has its turn: at its time, or with its chunk.
std::vector<double> turns_of(const PlacementContext& context, const Coordinates& stream) {
  const double chunk_size = std::floor(context.placement.chunk_seconds * context.placement.video.rate);
  const Index time_axis = context.time_axis();
  std::vector<double> turns;
  double chunk = 0;
  for (const double time : stream.col(time_axis)) {
    // As in the authors' code, a token opens one chunk at most, however far time has jumped.
    if (time - context.cursor >= (chunk + 1) * chunk_size) ++chunk;
    turns.push_back(context.placement.sound == Sound::kChunks ? chunk : time);
  }
  return turns;
}

}  // namespace

Placed interleave_audio(const PlacementContext& context, const Placed& video, Index tokens) {
  Coordinates sound = context.blank(tokens);
  place_text(context, sound);
  const std::vector<double> video_turns = turns_of(context, video.coordinates);
  const std::vector<double> sound_turns = turns_of(context, sound);

  Placed result{.coordinates = context.blank(video.coordinates.rows() + tokens)};
  Index seen = 0;
  Index heard = 0;
  // Text resumes after the last piece placed, even if the other stream has gone further.
  Index piece_start = 0;
  std::pair<bool, double> piece;
  for (Index slot = 0; slot < result.coordinates.rows(); ++slot) {
    const bool is_sound =
        seen == std::ssize(video_turns) || (heard < tokens && sound_turns[heard] < video_turns[seen]);
    const double turn = is_sound ? sound_turns[heard] : video_turns[seen];
    const std::pair current(is_sound, context.placement.sound == Sound::kChunks ? turn : 0);
    if (std::exchange(piece, current) != current) piece_start = slot;
    if (is_sound) {
      result.coordinates.row(slot) = sound.row(heard++);
      result.audio.push_back(slot);
    } else {
      result.coordinates.row(slot) = video.coordinates.row(seen++);
    }
  }
  result.next = result.coordinates.bottomRows(result.coordinates.rows() - piece_start).maxCoeff() + 1;
  return result;
}

}  // namespace polyrope
