// Jinja's filters of lists and dicts.

#include <algorithm>

#include "base/require.h"
#include "vlm/chat/jinja/builtins.h"
#include "vlm/chat/jinja/operators.h"
#include "vlm/chat/jinja/printing.h"

namespace polyrope::vlm::jinja {
namespace {

Value generator(List items) { return {std::move(items), Value::kGenerator}; }

List split_at(const Value& text, const Value& separator) {
  return call_string_method(U"split", text, {separator}).list();
}

/// Follows a filter's `attribute` argument, such as "function.name" or "0". With none, it is the item itself.
Value follow(Value item, const Value& path, const Value& fallback = {}) {
  if (path.is(Value::kNone)) return item;
  for (const Value& key : path.is(Value::kString) ? split_at(path, U".") : List{path}) {
    const bool is_index = key.is(Value::kString) && call_string_method(U"isdigit", key).truthy();
    item = item_of(item, is_index ? apply_builtin(find_filter(U"int"), key) : key);
    if (item.is(Value::kUndefined) && !fallback.is(Value::kNone)) item = fallback;
  }
  return item;
}

/// What items are compared by.
struct SortKey {
  bool case_sensitive = false;
  Value path;
  Value fallback;

  /// From the arguments case_sensitive and attribute, which several filters take in this order.
  static SortKey take(Arguments& arguments) {
    return {arguments.take(U"case_sensitive", false).truthy(), arguments.take(U"attribute", {})};
  }

  Value of(const Value& item) const {
    const Value key = follow(item, path, fallback);
    return key.is(Value::kString) && !case_sensitive ? lowered(key.text()) : key;
  }
};

/// A stable sort. A path such as "age,name" gives several keys.
List sorted(const List& items, const SortKey& key, bool descending) {
  const List paths = key.path.is(Value::kString) ? split_at(key.path, U",") : List{key.path};
  Dict keyed;
  for (const Value& item : items) {
    List keys;
    for (const Value& path : paths) keys.push_back(SortKey{key.case_sensitive, path, key.fallback}.of(item));
    keyed.emplace_back(std::move(keys), item);
  }
  std::stable_sort(keyed.begin(), keyed.end(), [&](const auto& a, const auto& b) {
    return descending ? less(b.first, a.first) : less(a.first, b.first);
  });
  List result;
  for (const auto& entry : keyed) result.push_back(entry.second);
  return result;
}

Value sort_filter(const Value& subject, Arguments& arguments) {
  const bool descending = arguments.take(U"reverse", false).truthy();
  return sorted(subject.iterate(), SortKey::take(arguments), descending);
}

Value dictsort_filter(const Value& subject, Arguments& arguments) {
  const SortKey key{arguments.take(U"case_sensitive", false).truthy(),
                    arguments.take(U"by", U"key").text() == U"key" ? 0 : 1};
  return sorted(pairs_of(subject.dict()), key, arguments.take(U"reverse", false).truthy());
}

Value unique_filter(const Value& subject, Arguments& arguments) {
  const SortKey key = SortKey::take(arguments);
  Dict seen;
  List items;
  for (const Value& item : subject.iterate()) {
    set_key(seen, key.of(item), {});
    if (seen.size() > items.size()) items.push_back(item);
  }
  return generator(std::move(items));
}

template <bool largest>
Value extreme_filter(const Value& subject, Arguments& arguments) {
  const List items = sorted(subject.iterate(), SortKey::take(arguments), largest);
  return items.empty() ? Value::undefined({}) : items[0];
}

Value groupby_filter(const Value& subject, Arguments& arguments) {
  SortKey key{.path = arguments.take(U"attribute"), .fallback = arguments.take(U"default", {})};
  key.case_sensitive = arguments.take(U"case_sensitive", false).truthy();
  const List items = sorted(subject.iterate(), key, false);
  List groups;
  for (auto first = items.begin(), end = first; first != items.end(); first = end) {
    end = std::find_if(first + 1, items.end(),
                       [&](const Value& item) { return !equal(key.of(item), key.of(*first)); });
    groups.push_back(Value::group(follow(*first, key.path, key.fallback), List(first, end)));
  }
  return groups;
}

/// select, reject, selectattr and rejectattr.
template <bool keeps, bool by_attribute>
Value select_filter(const Value& subject, Arguments& arguments) {
  const Value path = by_attribute ? arguments.take(U"attribute") : Value();
  const std::optional<Value> test = arguments.take_if_given(U"test");
  const Arguments rest = arguments.take_rest();
  List items;
  for (const Value& item : subject.truthy() ? subject.iterate() : List()) {
    const Value tested = follow(item, path);
    if ((test ? apply_builtin(test_named(test->text()), tested, rest) : tested).truthy() == keeps)
      items.push_back(item);
  }
  return generator(std::move(items));
}

Value map_filter(const Value& subject, Arguments& arguments) {
  // map('map', 'map', ...) recurses once for each argument.
  constexpr int kMaxArguments = 16;
  require_depth(static_cast<int>(arguments.positional.size()), kMaxArguments);
  List items = subject.truthy() ? subject.iterate() : List();
  if (arguments.positional.empty()) {
    const Value path = arguments.take(U"attribute"), fallback = arguments.take(U"default", {});
    for (Value& item : items) item = follow(item, path, fallback);
  } else {
    const Value name = arguments.take(U"filter");
    const Arguments rest = arguments.take_rest();
    for (Value& item : items) item = apply_builtin(filter_named(name.text()), item, rest);
  }
  return generator(std::move(items));
}

Value join_filter(const Value& subject, Arguments& arguments) {
  const Value separator = arguments.take(U"d", U""), path = arguments.take(U"attribute", {});
  List items = subject.iterate();
  for (Value& item : items) item = str(follow(item, path));
  return joined(items, str(separator));
}

Value sum_filter(const Value& subject, Arguments& arguments) {
  const Value path = arguments.take(U"attribute", {});
  Value sum = arguments.take(U"start", 0);
  for (const Value& item : subject.iterate()) sum = operate(Operator::kAdd, sum, follow(item, path));
  return sum;
}

Value batch_filter(const Value& subject, Arguments& arguments) {
  const Integer size = arguments.take(U"linecount").integer();
  const Value fill = arguments.take(U"fill_with", {});
  require(size > 0 && size <= INT32_MAX, "batch's size is {}, but must be from 1 to {}", size, INT32_MAX);
  const Value items = subject.iterate();
  List batches;
  for (Integer first = 0; first < std::ssize(items.list()); first += size) {
    List batch = slice_of(items, first, first + size, {}).list();
    if (!fill.is(Value::kNone)) batch.resize(size, fill);
    batches.emplace_back(std::move(batch));
  }
  return generator(std::move(batches));
}

Value first_filter(const Value& subject, Arguments& /*arguments*/) { return item_of(subject.iterate(1), 0); }

Value last_filter(const Value& subject, Arguments& /*arguments*/) {
  return item_of(subject.is_indexable() ? subject : subject.iterate(), -1);
}

Value length_filter(const Value& subject, Arguments& /*arguments*/) { return subject.length(); }

Value items_filter(const Value& subject, Arguments& /*arguments*/) {
  return generator(subject.is(Value::kUndefined) ? List() : pairs_of(subject.dict()));
}

Value reverse_filter(const Value& subject, Arguments& /*arguments*/) {
  if (subject.is(Value::kString)) return slice_of(subject, {}, {}, -1);
  const List items = subject.iterate();
  return {List(items.rbegin(), items.rend()),
          subject.is(Value::kGenerator) ? Value::kList : Value::kGenerator};
}

constexpr NamedBuiltin kSequenceFilters[] = {
    {U"batch", batch_filter},
    {U"count", length_filter},
    {U"dictsort", dictsort_filter},
    {U"first", first_filter},
    {U"groupby", groupby_filter},
    {U"items", items_filter},
    {U"join", join_filter},
    {U"last", last_filter},
    {U"length", length_filter},
    {U"list", [](const Value& subject, Arguments&) -> Value { return subject.iterate(); }},
    {U"map", map_filter},
    {U"max", extreme_filter<true>},
    {U"min", extreme_filter<false>},
    {U"reject", select_filter<false, false>},
    {U"rejectattr", select_filter<false, true>},
    {U"reverse", reverse_filter},
    {U"select", select_filter<true, false>},
    {U"selectattr", select_filter<true, true>},
    {U"sort", sort_filter},
    {U"sum", sum_filter},
    {U"unique", unique_filter},
};

}  // namespace

Builtin find_sequence_filter(TextView name) { return find_builtin(kSequenceFilters, name); }

}  // namespace polyrope::vlm::jinja
