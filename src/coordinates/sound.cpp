#include <cmath>
#include <utility>

#include "coordinates/place.h"

namespace polyrope {
namespace {

// When each token of a stream has its turn: at its time, or with its chunk.
std::vector<double> turns_of(const Site& site, const Coordinates& stream) {
  const double chunk_size = std::floor(site.placement.chunk_seconds * site.placement.video.rate);
  const Index time_axis = site.time_axis();
  std::vector<double> turns;
  double chunk = 0;
  for (const double time : stream.col(time_axis)) {
    // As in the authors' code, a token opens one chunk at most, however far time has jumped.
    if (time - site.cursor >= (chunk + 1) * chunk_size) ++chunk;
    turns.push_back(site.placement.sound == Sound::kChunks ? chunk : time);
  }
  return turns;
}

}  // namespace

Placed add_sound(const Site& site, const Placed& video, Index tokens) {
  Coordinates sound = site.blank(tokens);
  place_text(site, sound);
  const std::vector<double> video_turns = turns_of(site, video.coordinates);
  const std::vector<double> sound_turns = turns_of(site, sound);

  Placed result{.coordinates = site.blank(video.coordinates.rows() + tokens)};
  Index seen = 0;
  Index heard = 0;
  // Text resumes after the last piece placed, even if the other stream has gone further.
  Index piece_start = 0;
  std::pair<bool, double> piece;
  for (Index slot = 0; slot < result.coordinates.rows(); ++slot) {
    const bool is_sound =
        seen == std::ssize(video_turns) || (heard < tokens && sound_turns[heard] < video_turns[seen]);
    const double turn = is_sound ? sound_turns[heard] : video_turns[seen];
    const std::pair current(is_sound, site.placement.sound == Sound::kChunks ? turn : 0);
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
