#include "tools/common/design.h"

#include <sstream>

#include "base/naming_file.h"

namespace polyrope::cli {
namespace {

std::vector<int> parse_sections(const std::string& text) {
  std::vector<int> counts;
  if (text == kOwn) return counts;
  std::istringstream in(text);
  char next = ',';
  while (next == ',' && in >> counts.emplace_back()) {
    if (!(in >> next)) next = '\0';
  }
  require(next == '\0', "--sections is '{}', but must be counts of pairs, such as 8,28,28, or the word {}",
          text, kOwn);
  return counts;
}

}  // namespace

Design Design::changed(const ConventionFlags& flags) const {
  Design result = *this;
  flags.apply_to(result.convention);
  result.changes.append_range(flags.changes_to(convention));
  return result;
}

bool is_preset(const std::string& source) {
  std::error_code unreadable;
  return !std::filesystem::exists(source, unreadable);
}

Design design_for(const Convention& own, const std::optional<std::string>& source,
                  const ConventionFlags& flags) {
  const int head_dim = own.rotary.head_dim;
  require(flags.head_dim.value_or(head_dim) == head_dim, "--head-dim is {}, but the model's is {}",
          flags.head_dim.value_or(0), head_dim);
  if (source.value_or(kOwn) == kOwn) return Design{kOwn, own}.changed(flags);
  Design design{*source, Convention::load(*source)};
  Convention& other = design.convention;
  if (other.rotary.head_dim != head_dim) {
    // A file of another width may be the wrong file, so it is fitted only on request.
    require(is_preset(*source) || flags.head_dim,
            "{0}: the convention's head_dim is {1}, but the model's is {2}: give --head-dim {2} to fit it",
            *source, other.rotary.head_dim, head_dim);
    naming_file(*source, [&] { other.set_head_dim(head_dim); });
    design.changes.push_back(fmt::format("head_dim {}", head_dim));
  }
  // The trained length is a fact of the weights. Knowing it must not turn on the automatic scaling.
  if (other.trained_length == 0 && !flags.trained_length) {
    other.scaling.type = other.scaling.type_for(0);
    other.trained_length = own.trained_length;
  }
  return design.changed(flags);
}

void VariantFlags::add_to(CLI::App& command) {
  add_repeated(command, "--sections", sections, "An axis split, counted in pairs: 8,28,28, or own");
  add_repeated(command, "--scaling", scalings, "A scaling: none, linear:4, yarn:factor=4,axis=t, or own");
  common.add_shared_to(command);
}

std::vector<Design> VariantFlags::splits_of(const Design& design) const {
  std::vector<Design> splits;
  for (const std::string& each : or_own(sections))
    splits.push_back(design.changed({.sections = parse_sections(each)}));
  return splits;
}

std::vector<Design> VariantFlags::variants_of(const Design& design) const {
  std::vector<Design> variants;
  for (const Design& split : splits_of(design)) {
    for (const std::string& each : or_own(scalings)) {
      variants.push_back(each == kOwn ? split : split.changed({.scaling = each}));
    }
  }
  return variants;
}

std::vector<std::string> or_own(const std::vector<std::string>& values) {
  return values.empty() ? std::vector<std::string>{kOwn} : values;
}

}  // namespace polyrope::cli
