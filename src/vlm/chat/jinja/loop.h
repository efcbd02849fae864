#pragma once

#include <functional>
#include <optional>

#include "vlm/chat/jinja/arguments.h"

namespace polyrope::vlm::jinja {

/// The variable `loop` of a for loop.
class Loop : public Object {
 public:
  /// What needs the running loop's own variables. A template can keep `loop` for longer than they last.
  struct Hooks {
    /// The loop's `if`. As in Jinja, an item is tested only when the loop or a field such as `last` needs it.
    std::function<bool(const Value& item)> accepts;
    /// Runs a recursive loop over other items.
    std::function<Value(const Value& items)> recurse;
  };

  Loop(const Value& items, int level, Hooks hooks)
      : candidates_(items.iterate()), level_(level), hooks_(std::move(hooks)) {}

  /// Moves on to the first or the next item, if there is one.
  std::optional<Value> advance();
  void finish() noexcept { hooks_ = {}; }

  std::string_view type_name() const override { return "loop"; }
  int depth() const override { return candidates_.depth(); }
  Value attribute(const Value& self, const Value& name) override;
  bool is_callable() const override { return true; }
  Value call(Arguments& arguments) override;

 private:
  bool has_item(Integer index);
  Integer length();
  static Value cycle(const Value& self, Arguments& arguments);
  static Value changed(const Value& self, Arguments& arguments);

  Value candidates_;
  std::size_t tested_ = 0;
  List items_;
  Integer index_ = -1;
  int level_;
  Hooks hooks_;
  Text last_changed_;
};

}  // namespace polyrope::vlm::jinja
