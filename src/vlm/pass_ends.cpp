#include "vlm/pass_ends.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/arithmetic.h"
#include "vlm/model_parts.h"

namespace polyrope::vlm {
namespace {

/// It bounds the memory of the activations.
constexpr Index kMaxPassTokens = 4032;
/// Each pass reads all the weights, which fewer tokens than this do not pay for.
constexpr Index kLeastPassTokens = 32;

/// Multiples of a projection's tile. Later ones are longer, as each pass also reads all the keys so far.
Index text_pass_tokens(Index first_slot) { return first_slot < 2048 ? 192 : 576; }

/// Frequencies that have changed with the length must be the same for all of a prompt.
bool needs_one_pass(const Prompt& prompt) {
  const Convention& convention = prompt.sequence().convention();
  return convention.depends_on_length() &&
         convention.table({.length = prompt.sequence().coordinates().maxCoeff() + 1}) != convention.table();
}

/// The slots of each run of images, tiles or video steps that have only markers or a timestamp between them.
std::vector<Span> media_runs(const Prompt& prompt) {
  std::vector<Span> runs;
  for (const Picture& image : prompt.pictures()) {
    if (runs.empty() || image.slots.begin - runs.back().end >= kLeastPassTokens) runs.push_back(image.slots);
    runs.back().end = image.slots.end;
  }
  return runs;
}

/// The slot after each turn, with the fewest tokens that a pass needs to end there. A turn before an answer
/// takes in that answer's header, as the prompt of an earlier request did.
std::map<Index, Index> turn_ends(std::span<const TokenId> ids, std::span<const TokenId> stop_tokens) {
  const auto ends_turn = [&](TokenId id) { return std::ranges::contains(stop_tokens, id); };
  const std::span header(std::find_if(ids.rbegin(), ids.rend(), ends_turn).base(), ids.end());
  std::map<Index, Index> ends;
  bool is_first_answer = true;
  for (Index slot = 1; slot <= std::ssize(ids); ++slot) {
    if (!ends_turn(ids[slot - 1])) continue;
    if (std::ssize(header) < kLeastPassTokens && std::ranges::starts_with(ids.subspan(slot), header)) {
      ends.emplace(slot + std::ssize(header), std::exchange(is_first_answer, false) ? 1 : kLeastPassTokens);
    } else {
      ends.emplace(slot, kLeastPassTokens);
    }
  }
  return ends;
}

}  // namespace

std::vector<Index> fewest_pass_ends(const Prompt& prompt, Span slots) {
  const Index passes = needs_one_pass(prompt) ? 1 : divide_up(slots.size(), kMaxPassTokens);
  std::vector<Index> ends;
  for_each_piece(slots, divide_up(slots.size(), passes), [&](Span pass) { ends.push_back(pass.end); });
  return ends;
}

std::vector<Index> shareable_pass_ends(const Prompt& prompt, const Model& model) {
  if (needs_one_pass(prompt)) return {prompt.tokens()};
  const std::map<Index, Index> turns = turn_ends(prompt.ids(), Model::Parts::of(model).stop_tokens());
  const std::vector<Span> runs = media_runs(prompt);
  auto run = runs.begin();
  std::vector<Index> ends;
  for (Index begin = 0, slot = 1; slot < prompt.tokens(); ++slot) {
    if (run != runs.end() && run->end < slot) ++run;
    const Index tokens = slot - begin;
    const bool in_media = run != runs.end() && run->begin < slot;
    const bool after_turn = turns.contains(slot) && tokens >= turns.at(slot);
    if (in_media ? slot == run->end || tokens == kMaxPassTokens
                 : after_turn || tokens == text_pass_tokens(begin))
      ends.push_back(begin = slot);
  }
  ends.push_back(prompt.tokens());
  return ends;
}

}  // namespace polyrope::vlm
