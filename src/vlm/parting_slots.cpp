#include "vlm/parting_slots.h"

#include <algorithm>
#include <ranges>

#include "vlm/model_parts.h"

namespace polyrope::vlm {
namespace {

/// For each turn, the slot after the line that gives its role.
std::vector<Index> turn_starts(const Prompt& prompt, const Tokenizer& tokenizer,
                               std::string_view turn_marker) {
  const std::optional<TokenId> marker = tokenizer.added_token(turn_marker);
  std::vector<Index> starts;
  bool in_header = false;
  for (Index slot = 0; slot < prompt.tokens(); ++slot) {
    const TokenId id = prompt.ids()[slot];
    in_header |= id == marker;
    if (!in_header || !tokenizer.bytes_of(id).contains('\n')) continue;
    starts.push_back(slot + 1);
    in_header = false;
  }
  return starts;
}

/// The slot after each image and each video, the latest first.
std::vector<Index> media_ends(const Prompt& prompt, TokenId video_token) {
  std::vector<Index> ends;
  bool before_video_step = false;
  for (const Picture& image : prompt.pictures() | std::views::reverse) {
    const bool is_video_step = prompt.ids()[image.slots.begin] == video_token;
    if (!is_video_step || !before_video_step) ends.push_back(image.slots.end);
    before_video_step = is_video_step;
  }
  return ends;
}

}  // namespace

std::vector<Index> parting_slots(const Prompt& prompt, const Model& model, Index parted) {
  const Architecture& architecture = Model::Parts::of(model).architecture;
  const std::vector<Index> turns = turn_starts(prompt, model.tokenizer(), architecture.family.turn_marker);
  const std::vector<Index> media = media_ends(prompt, architecture.video_token);

  // A template opens the newest answer with a thinking block, and leaves that out once the answer is history.
  // The same prompt again must run its last token.
  std::vector<Index> slots{std::min(turns.empty() ? prompt.tokens() : turns.back(), prompt.tokens() - 1)};
  if (!media.empty()) slots.push_back(media.front());  // another question about the same image
  slots.push_back(parted);
  // Another conversation under the same system turn, and another last question.
  if (turns.size() > 2) slots.insert(slots.end(), {turns[1], turns[turns.size() - 2]});
  slots.insert(slots.end(), media.begin(), media.end());

  constexpr Index kFewTokens = 4;  // reading these again costs less than a copy does
  std::erase_if(slots, [](Index slot) { return slot <= kFewTokens; });
  return slots;
}

}  // namespace polyrope::vlm
