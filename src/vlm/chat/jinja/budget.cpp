#include "vlm/chat/jinja/budget.h"

#include "vlm/chat/jinja/unsupported.h"

namespace polyrope::vlm::jinja {
namespace {

thread_local Budget* active_budget = nullptr;

}  // namespace

Budget::Budget(const Limits& limits) : limits_(limits) { active_budget = this; }

Budget::~Budget() { active_budget = nullptr; }

void Budget::scan(std::size_t characters) {
  Budget* budget = active_budget;
  if (budget == nullptr) return;
  budget->characters_ += static_cast<std::int64_t>(characters);
  if (budget->characters_ / kCharactersPerStep > budget->limits_.steps)
    unsupported("the template runs past the limit of {} steps", budget->limits_.steps);
}

void Budget::allocate(std::size_t bytes) {
  Budget* budget = active_budget;
  if (budget == nullptr) return;
  if (bytes > static_cast<std::size_t>(budget->limits_.memory_bytes - budget->bytes_))
    unsupported("the template's output and values are past the limit of {} MiB",
                budget->limits_.memory_bytes >> 20);
  scan(kCharactersPerStep / 2 + bytes / sizeof(char32_t));
  budget->bytes_ += static_cast<std::int64_t>(bytes);
}

void Budget::release(std::size_t bytes) noexcept {
  if (active_budget != nullptr) active_budget->bytes_ -= static_cast<std::int64_t>(bytes);
}

Nesting::Nesting(int& depth, int limit) : depth_(depth) {
  require_depth(depth + 1, limit);
  ++depth_;
}

void require_depth(int depth, int limit) {
  if (depth > limit) unsupported("the template nests or recurses past the limit of {} levels", limit);
}

}  // namespace polyrope::vlm::jinja
