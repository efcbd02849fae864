#include "vlm/engine/prefix_cache.h"

#include <algorithm>
#include <ranges>

#include "vlm/parting_slots.h"

namespace polyrope::vlm {
namespace {

/// Each prompt is compared with all of them.
constexpr std::size_t kMostEntries = 64;

std::size_t bytes_of(const SequenceState& sequence) {
  const Prompt& prompt = sequence.prompt;
  std::size_t bytes = sequence.history.cache().bytes() + sequence.history.recurrent_bytes() +
                      sequence.logits.size() * sizeof(float) + prompt.pixel_bytes() +
                      2 * prompt.sequence().coordinates().size() * sizeof(double);  // the cache has them too
  for (const auto& features : sequence.images.features | std::views::values) {
    for (const TokenMatrix<>& level : *features) bytes += level.size() * sizeof(float);
  }
  return bytes;
}

/// An int8 cache quantizes a page once enough tokens follow it, and cutting those off does not undo that.
bool truncates_exactly(const SequenceState& sequence) {
  return sequence.history.cache().options().type != Type::kInt8;
}

/// Each slot moved back to the end of a pass, if there is one before it.
std::vector<Index> at_pass_ends(std::span<const Index> slots, std::span<const Index> pass_ends) {
  std::vector<Index> ends;
  for (const Index slot : slots) {
    const auto later = std::ranges::upper_bound(pass_ends, slot);
    if (later != pass_ends.begin()) ends.push_back(later[-1]);
  }
  return ends;
}

}  // namespace

Index PrefixCache::Entry::shared_with(const Prompt& next, std::span<const Index> next_ends) const {
  const auto parted = std::ranges::mismatch(pass_ends, next_ends).in1;
  const Index common = parted == pass_ends.begin() ? 0 : sequence.prompt.common_prefix(next);
  for (const Index end : std::span(pass_ends.begin(), parted) | std::views::reverse) {
    // Only a sequence that is not cut back has the logits for all of a prompt.
    const bool exact = end == next.tokens()
                           ? end == sequence.history.tokens() && end == sequence.prompt.tokens()
                           : end == sequence.history.tokens() || truncates_exactly(sequence);
    if (end <= common && exact && sequence.history.resumable(end) == end) return end;
  }
  return 0;
}

PrefixCache::Match PrefixCache::best_match(const Prompt& prompt, std::span<const Index> pass_ends) const {
  Match best;
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
    if (const Index tokens = entry->shared_with(prompt, pass_ends); tokens > best.tokens)
      best = {entry, tokens};
  }
  return best;
}

EncodedImages PrefixCache::images_for(const Prompt& prompt) const {
  EncodedImages found;
  for (const Picture& image : prompt.pictures()) {
    for (const Entry& entry : entries_) {
      const auto& features = entry.sequence.images.features;
      if (const auto own = features.find(image.digest); own != features.end()) found.features.insert(*own);
    }
  }
  return found;
}

Index PrefixCache::work_left(const Prompt& prompt, std::span<const Index> pass_ends) const {
  Index work = prompt.tokens() - best_match(prompt, pass_ends).tokens;
  for (const Picture* image : images_for(prompt).missing({&prompt, 1}))
    work += image->encoder_rows(model_.convention().pictures);
  return work;
}

SequenceState PrefixCache::start(const Prompt& prompt, std::span<const Index> pass_ends) {
  const Match match = best_match(prompt, pass_ends);
  if (match.tokens > 0) entries_.splice(entries_.begin(), entries_, match.entry);
  SequenceState sequence =
      match.tokens > 0 ? match.entry->sequence.fork() : SequenceState::empty(model_, options_);
  const Index parted = entries_.empty() ? 0 : entries_.front().sequence.prompt.common_prefix(prompt);
  sequence.turn_to(prompt, match.tokens);
  sequence.images = images_for(prompt);
  if (sequence.history.is_recurrent() && budget_ > 0)
    sequence.history.plan_copies(at_pass_ends(parting_slots(prompt, model_, parted), pass_ends));
  return sequence;
}

void PrefixCache::offer(const SequenceState& sequence, std::span<const Index> pass_ends) {
  const Index pass = std::ranges::find(pass_ends, sequence.history.tokens()) - pass_ends.begin();
  const Index passes_left = std::ssize(pass_ends) - 1 - pass;
  // The first holds a system turn or an image. Prompts also tend to part just before and after the question.
  const bool is_likely_shared = pass == 0 || passes_left <= 1;
  if (truncates_exactly(sequence) ? passes_left > 0 : !is_likely_shared) return;
  const std::size_t bytes = bytes_of(sequence);
  if (bytes <= budget_) keep({sequence.fork(), {pass_ends.begin(), pass_ends.end()}, bytes});
}

void PrefixCache::keep(Entry fresh) {
  // A conversation's next turn takes the place of the last.
  entries_.remove_if([&](const Entry& old) {
    return truncates_exactly(old.sequence) && std::ranges::starts_with(fresh.pass_ends, old.pass_ends) &&
           fresh.sequence.prompt.common_prefix(old.sequence.prompt) == old.sequence.prompt.tokens();
  });
  entries_.push_front(std::move(fresh));

  bytes_ = 0;
  auto end = entries_.begin();
  for (std::size_t count = 0; end != entries_.end() && count < kMostEntries && bytes_ + end->bytes <= budget_;
       ++count)
    bytes_ += (end++)->bytes;
  entries_.erase(end, entries_.end());
}

}  // namespace polyrope::vlm
