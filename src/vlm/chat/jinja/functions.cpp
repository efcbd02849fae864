// The global functions of Jinja, and the two that transformers adds.

#include <algorithm>
#include <ctime>

#include "base/require.h"
#include "vlm/chat/jinja/builtins.h"
#include "vlm/chat/jinja/printing.h"

namespace polyrope::vlm::jinja {
namespace {

Value range_function(const Value& /*subject*/, Arguments& arguments) {
  constexpr std::size_t kMaxRange = 100'000;  // as in Jinja's sandbox
  Integer next = arguments.positional.size() > 1 ? arguments.take(U"start").integer() : 0;
  const Integer stop = arguments.take(U"stop").integer();
  const Integer step = arguments.take(U"step", 1).integer();
  require(step != 0, "a range's step cannot be zero");
  List numbers;
  for (bool overflowed = false; !overflowed && (step > 0 ? next < stop : next > stop);) {
    require(numbers.size() < kMaxRange, "a range is past the limit of {} numbers", kMaxRange);
    numbers.emplace_back(next);
    overflowed = __builtin_add_overflow(next, step, &next);
  }
  return {std::move(numbers), Value::kRange};
}

Value raise_exception(const Value& /*subject*/, Arguments& arguments) {
  fail("the template refuses the conversation: {:.1000}", to_utf8(str(arguments.take(U"message"))));
}

Value strftime_now(const Value& /*subject*/, Arguments& arguments) {
  const Text format = arguments.take(U"format").text();
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  char written[1024];
  Budget::scan(sizeof written);
  // The space tells an empty result from one that did not fit.
  const std::size_t length = std::strftime(written, sizeof written, (' ' + to_utf8(format)).c_str(), &local);
  require(length > 0, "strftime_now's result is past the limit of {} bytes", sizeof written);
  return from_utf8({written + 1, length - 1},
                   std::any_of(format.begin(), format.end(), is_untrusted) ? kUntrusted : 0);
}

/// Gives nothing when it is first called, and its separator from then on.
class Joiner : public Object {
 public:
  explicit Joiner(Text separator) : separator_(std::move(separator)) {}

  std::string_view type_name() const override { return "joiner"; }
  bool is_callable() const override { return true; }
  Value call(Arguments& /*arguments*/) override { return std::exchange(used_, true) ? separator_ : Text(); }

 private:
  Text separator_;
  bool used_ = false;
};

/// Gives its items in turn, again and again.
class Cycler : public Object {
 public:
  explicit Cycler(List items) : items_(std::move(items)) { require(items_.truthy(), "a cycler needs items"); }

  std::string_view type_name() const override { return "cycler"; }
  int depth() const override { return items_.depth(); }
  Value attribute(const Value& self, const Value& name) override {
    if (name.text() == U"next") return bound_method(next, self);
    if (name.text() == U"reset") return bound_method(reset, self);
    return name.text() == U"current" ? current() : Value::undefined(name);
  }

 private:
  Value current() const { return items_.list()[at_ % items_.length()]; }

  static Value next(const Value& self, Arguments& /*arguments*/) {
    auto& cycler = static_cast<Cycler&>(self.object());
    Value item = cycler.current();
    ++cycler.at_;
    return item;
  }

  static Value reset(const Value& self, Arguments& /*arguments*/) {
    static_cast<Cycler&>(self.object()).at_ = 0;
    return {};
  }

  Value items_;
  std::size_t at_ = 0;
};

/// `dict`, which is a function and has a method too.
class DictType : public Object {
 public:
  std::string_view type_name() const override { return "function"; }
  bool is_callable() const override { return true; }
  Value call(Arguments& arguments) override { return dict_from(arguments); }
  Value attribute(const Value& self, const Value& name) override {
    return name.text() == U"fromkeys" ? bound_method(from_keys, self) : Value::undefined(name);
  }

 private:
  static Value from_keys(const Value& /*self*/, Arguments& arguments) {
    const Value keys = arguments.take(U"iterable"), value = arguments.take(U"value", {});
    Dict dict;
    for (const Value& key : keys.iterate()) set_key(dict, key, value);
    return dict;
  }
};

constexpr NamedBuiltin kFunctions[] = {
    {U"cycler",
     [](const Value&, Arguments& arguments) {
       return Value(std::allocate_shared<Cycler>(Metered<Cycler>(), arguments.take_rest().positional));
     }},
    {U"joiner",
     [](const Value&, Arguments& arguments) {
       return Value(std::allocate_shared<Joiner>(Metered<Joiner>(), str(arguments.take(U"sep", U", "))));
     }},
    {U"raise_exception", raise_exception},
    {U"range", range_function},
    {U"strftime_now", strftime_now},
};

}  // namespace

Dict dict_from(Arguments& arguments) {
  Dict dict;
  const Value source = arguments.positional.empty() ? Value(Dict()) : arguments.take(U"mapping");
  if (source.is(Value::kDict)) {
    dict = source.dict();
  } else {
    for (const Value& pair : source.iterate()) {
      require(pair.list().size() == 2, "dict() needs pairs of a key and a value");
      set_key(dict, pair.list()[0], pair.list()[1]);
    }
  }
  for (const auto& [key, value] : std::exchange(arguments.named, {})) set_key(dict, key, value);
  return dict;
}

Value find_global(const Value& name) {
  if (name.text() == U"dict") return {std::allocate_shared<DictType>(Metered<DictType>())};
  const Builtin function = find_builtin(kFunctions, name.text());
  return function != nullptr ? bound_method(function, {}) : Value::undefined(name);
}

}  // namespace polyrope::vlm::jinja
