#include "vlm/chat/jinja/loop.h"

#include "base/require.h"
#include "vlm/chat/jinja/printing.h"

namespace polyrope::vlm::jinja {

bool Loop::has_item(Integer index) {
  while (index >= std::ssize(items_) && tested_ < candidates_.length()) {
    const Value& item = candidates_.list()[tested_++];
    if (!hooks_.accepts || hooks_.accepts(item)) items_.push_back(item);
  }
  return index >= 0 && index < std::ssize(items_);
}

Integer Loop::length() {
  has_item(INT64_MAX);
  return std::ssize(items_);
}

std::optional<Value> Loop::advance() {
  if (!has_item(index_ + 1)) return std::nullopt;
  return items_[++index_];
}

Value Loop::attribute(const Value& self, const Value& name) {
  const Text& field = name.text();
  if (field == U"index0") return index_;
  if (field == U"index") return index_ + 1;
  if (field == U"first") return index_ == 0;
  if (field == U"last") return !has_item(index_ + 1);
  if (field == U"length") return length();
  if (field == U"revindex") return length() - index_;
  if (field == U"revindex0") return length() - index_ - 1;
  if (field == U"depth") return level_ + 1;
  if (field == U"depth0") return level_;
  if (field == U"previtem" && has_item(index_ - 1)) return items_[index_ - 1];
  if (field == U"nextitem" && has_item(index_ + 1)) return items_[index_ + 1];
  if (field == U"cycle") return bound_method(cycle, self);
  if (field == U"changed") return bound_method(changed, self);
  return Value::undefined(name);
}

Value Loop::call(Arguments& arguments) {
  require(hooks_.recurse != nullptr, "only a running loop that is marked 'recursive' can be called");
  return hooks_.recurse(arguments.take(U"iterable"));
}

Value Loop::cycle(const Value& self, Arguments& arguments) {
  const List choices = arguments.take_rest().positional;
  require(!choices.empty(), "loop.cycle() needs items");
  return choices[static_cast<Loop&>(self.object()).index_ % choices.size()];
}

Value Loop::changed(const Value& self, Arguments& arguments) {
  // Keeping the values' text, not the values, means that a loop can never hold itself.
  const Text now = repr(arguments.take_rest().positional);
  return std::exchange(static_cast<Loop&>(self.object()).last_changed_, now) != now;
}

}  // namespace polyrope::vlm::jinja
