#pragma once

#include <array>
#include <optional>

#include "attention/modifiers/alibi.h"
#include "attention/modifiers/relative.h"

namespace polyrope {

/// The modifiers that a call asks for, made for one tile, in the order in which they apply. It allocates
/// nothing.
class ScoreModifiers {
 public:
  ScoreModifiers(Worker& worker, const Tile& tile, const kernels::GemmPlan& plan) {
    const Queries& queries = *tile.queries;
    if (queries.alibi) add(alibi_.emplace(worker, tile));
    if (queries.relative) add(relative_.emplace(worker, tile, plan));
  }
  ScoreModifiers(const ScoreModifiers&) = delete;
  ScoreModifiers& operator=(const ScoreModifiers&) = delete;

  bool empty() const { return count_ == 0; }
  ScoreModifier* const* begin() const { return active_.data(); }
  ScoreModifier* const* end() const { return active_.data() + count_; }

 private:
  void add(ScoreModifier& modifier) { active_.at(count_++) = &modifier; }

  std::optional<AlibiModifier> alibi_;
  std::optional<RelativeModifier> relative_;
  std::array<ScoreModifier*, 2> active_{};
  std::size_t count_ = 0;
};

}  // namespace polyrope
