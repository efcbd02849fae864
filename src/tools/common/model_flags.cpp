#include "tools/common/model_flags.h"

#include <algorithm>

namespace polyrope::cli {

void ConventionFlags::add_to(CLI::App& command) {
  add_list(command, "--sections", sections, "Replace the axis split, counted in pairs: 8,28,28");
  command.add_option("--scaling", scaling, "Replace the scaling: none, linear:4, yarn:factor=4,axis=t");
  add_shared_to(command);
}

void ConventionFlags::add_shared_to(CLI::App& command) {
  command.add_option("--trained-length", trained_length, "Replace the length that a scaling extends");
  command.add_option("--head-dim", head_dim, "Fit the convention to heads of this many channels");
}

void ConventionFlags::apply_to(Convention& convention) const {
  if (head_dim) convention.set_head_dim(*head_dim);
  if (!sections.empty()) convention.set_sections(sections);
  if (scaling) replace_scaling(convention, Scaling::parse(*scaling));
  if (trained_length) convention.trained_length = *trained_length;
  convention.validate();
  if (!sections.empty()) warn(convention.sections_warning().value_or(""));
}

std::vector<std::string> ConventionFlags::changes_to(const Convention& original) const {
  std::vector<std::string> changes;
  if (head_dim && *head_dim != original.rotary.head_dim)
    changes.push_back(fmt::format("head_dim {}", *head_dim));
  if (!sections.empty() && !std::ranges::equal(sections, original.rotary.sections, {}, {}, &Section::pairs)) {
    changes.push_back(fmt::format("split changed to {}", fmt::join(sections, ",")));
  }
  if (scaling) changes.push_back("scaling " + *scaling);
  if (trained_length) changes.push_back(fmt::format("trained length {}", *trained_length));
  return changes;
}

std::string with_changes(const std::string& text, const std::vector<std::string>& changes) {
  return changes.empty() ? text : fmt::format("{} ({})", text, fmt::join(changes, "; "));
}

void TableFlags::add_table_flags_to(CLI::App& command) {
  add_choice(command, "--tower", tower, {{"language", Tower::kLanguage}, {"vision", Tower::kVision}},
             "The language model (default) or the vision encoder");
  command.add_option("--layer", layer, "That layer's table, where layers differ");
}

void ModelFlags::add_to(CLI::App& command) {
  command.add_option("--model", model, kModelForms)->required();
  add_table_flags_to(command);
  changes.add_to(command);
}

Convention ModelFlags::load() const {
  Convention convention = Convention::load(model, {.tower = tower});
  changes.apply_to(convention);
  return convention;
}

Convention ModelFlags::load_for_angles() const {
  Convention convention = load();
  require_layer(convention);
  return convention;
}

}  // namespace polyrope::cli
