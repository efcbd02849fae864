#include "vlm/chat/jinja/arguments.h"

#include "base/require.h"

namespace polyrope::vlm::jinja {
namespace {

class BoundMethod : public Object {
 public:
  BoundMethod(Builtin function, Value subject) : function_(function), subject_(std::move(subject)) {}

  std::string_view type_name() const override { return "function"; }
  int depth() const override { return subject_.depth(); }
  bool is_callable() const override { return true; }
  Value call(Arguments& arguments) override {
    return apply_builtin(function_, subject_, arguments.take_rest());
  }

 private:
  Builtin function_;
  Value subject_;
};

/// A builtin may read through each of its inputs once without counting that itself.
void count_one_pass(const Value& value) {
  if (value.is(Value::kString)) Budget::scan(value.length());
  if (value.has_items()) Budget::scan(value.list().size());
}

}  // namespace

std::optional<Value> Arguments::take_if_given(TextView name) {
  if (taken_ < positional.size()) return positional[taken_++];
  return take_named(name);
}

Value Arguments::take(TextView name) {
  std::optional<Value> value = take_if_given(name);
  if (!value) fail("the argument '{}' is missing", to_utf8(name));
  return *std::move(value);
}

std::optional<Value> Arguments::take_named(TextView name) {
  Budget::scan(named.size() * (name.size() + 8));
  for (auto entry = named.begin(); entry != named.end(); ++entry) {
    if (entry->first.text() != name) continue;
    Value value = std::move(entry->second);
    named.erase(entry);
    return value;
  }
  return std::nullopt;
}

Arguments Arguments::take_rest() {
  Arguments rest;
  rest.positional.assign(positional.begin() + static_cast<std::ptrdiff_t>(taken_), positional.end());
  rest.named.swap(named);
  taken_ = positional.size();
  return rest;
}

void Arguments::finish() const {
  require(taken_ == positional.size(), "the call has too many arguments");
  if (!named.empty()) fail("the argument '{:.80}' is unknown or given twice", to_utf8(named[0].first.text()));
}

Builtin find_builtin(std::span<const NamedBuiltin> table, TextView name) {
  for (const NamedBuiltin& entry : table) {
    if (entry.name == name) return entry.function;
  }
  return nullptr;
}

Value apply_builtin(Builtin function, const Value& subject, Arguments arguments) {
  Budget::step();
  count_one_pass(subject);
  for (const Value& argument : arguments.positional) count_one_pass(argument);
  for (const auto& argument : arguments.named) count_one_pass(argument.second);
  Value result = function(subject, arguments);
  arguments.finish();
  return result;
}

Value bound_method(Builtin function, const Value& subject) {
  return {std::allocate_shared<BoundMethod>(Metered<BoundMethod>(), function, subject)};
}

Value call(const Value& function, Arguments arguments) {
  Value result = function.object().call(arguments);
  arguments.finish();
  return result;
}

}  // namespace polyrope::vlm::jinja
