#include "vlm/pass_ends.h"

#include <algorithm>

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

}  // namespace

std::vector<Index> fewest_pass_ends(const Prompt& prompt, Span slots) {
  const Index passes = needs_one_pass(prompt) ? 1 : divide_up(slots.size(), kMaxPassTokens);
  std::vector<Index> ends;
  for_each_piece(slots, divide_up(slots.size(), passes), [&](Span pass) { ends.push_back(pass.end); });
  return ends;
}

std::vector<Index> shareable_pass_ends(const Prompt& prompt, const Model& model) {
  if (needs_one_pass(prompt)) return {prompt.tokens()};
  const std::vector<TokenId> turn_ends = Model::Parts::of(model).stop_tokens();
  const std::vector<Span> runs = media_runs(prompt);
  auto run = runs.begin();
  std::vector<Index> ends;
  for (Index begin = 0, slot = 1; slot < prompt.tokens(); ++slot) {
    if (run != runs.end() && run->end < slot) ++run;
    const Index tokens = slot - begin;
    const bool in_media = run != runs.end() && run->begin < slot;
    const bool after_turn = std::ranges::contains(turn_ends, prompt.ids()[slot - 1]) &&
                            (begin == 0 || tokens >= kLeastPassTokens);
    if (in_media ? slot == run->end || tokens == kMaxPassTokens
                 : after_turn || tokens == text_pass_tokens(begin))
      ends.push_back(begin = slot);
  }
  ends.push_back(prompt.tokens());
  return ends;
}

}  // namespace polyrope::vlm
