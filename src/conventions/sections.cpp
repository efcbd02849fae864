#include "conventions/sections.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/require.h"
#include "polyrope/convention.h"

namespace polyrope {
namespace {

void set_pair_counts(Rotary& rotary, const std::vector<int>& pairs) {
  if (rotary.sections.empty() && rotary.order != Order::kListed) {
    for (const std::string& axis : rotary.axis_names()) rotary.sections.push_back({axis});
  }
  const std::vector names(std::from_range, rotary.sections | std::views::transform(&Section::axis));
  require(pairs.size() == names.size(), "{} sections were given, but the convention has {}: {}", pairs.size(),
          names.size(), fmt::join(names, ", "));
  for (std::size_t i = 0; i < pairs.size(); ++i) rotary.sections[i].pairs = pairs[i];
}

bool has_sections(const Rotary& rotary, Order order, const std::vector<std::string>& axes) {
  return rotary.order == order && std::ranges::equal(rotary.sections, axes, {}, &Section::axis);
}

std::string counts_of(const std::vector<Section>& sections, std::string_view separator) {
  std::vector<int> counts(sections.size());
  std::ranges::transform(sections, counts.begin(), &Section::pairs);
  return fmt::to_string(fmt::join(counts, separator));
}

}  // namespace

std::vector<Section> interleaved_by_transformers(const Rotary& rotary) {
  const int h = std::min(rotary.sections[1].pairs, (rotary.pairs() + 1) / 3);
  const int w = std::min(rotary.sections[2].pairs, rotary.pairs() / 3);
  return {{"t", rotary.pairs() - h - w}, {"h", h}, {"w", w}};
}

void Convention::set_sections(const std::vector<int>& pairs) {
  Convention changed = *this;
  set_pair_counts(changed.rotary, pairs);
  for (LayerGroup& group : changed.layer_groups) {
    if (!group.rotary.sections.empty() && group.rotary.sections == rotary.sections) {
      group.rotary.sections = changed.rotary.sections;
    }
  }
  changed.validate();
  *this = std::move(changed);
}

std::optional<std::string> Convention::sections_warning() const {
  const std::vector<std::string> thw = {"t", "h", "w"};
  if (axes() != thw || has_sections(rotary, Order::kBlocked, thw)) return std::nullopt;
  const std::string given = counts_of(rotary.sections, ", ");
  if (has_sections(rotary, Order::kInterleaved, thw)) {
    const std::vector<Section> theirs = interleaved_by_transformers(rotary);
    if (theirs == rotary.sections) return std::nullopt;
    return fmt::format(
        "mrope_section cannot express this split. Here t, h and w get {} pairs, but with mrope_section [{}] "
        "transformers gives them {}, because h and w get at most every third pair",
        counts_of(rotary.sections, "/"), given, counts_of(theirs, "/"));
  }
  if (has_sections(rotary, Order::kSlowestLast, {"h", "w", "t"})) {
    if (rotary.sections[0].pairs == rotary.sections[1].pairs) return std::nullopt;
    return fmt::format(
        "mrope_section cannot express this split. With mrope_section [{}] transformers raises an error, "
        "because it alternates h and w only if they have as many pairs",
        given);
  }
  return "mrope_section cannot express this split. transformers reads it as three counts of pairs, for t, h "
         "and w, and gives every head the same blocks or the same interleaving";
}

}  // namespace polyrope
