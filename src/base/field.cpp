#include "base/field.h"

#include <fmt/format.h>

#include <algorithm>

namespace polyrope {
namespace {

/// The way from `from` down to `target`, as ".key[2]", if there is one.
std::optional<std::string> way_to(const nlohmann::json* target, const nlohmann::json& from) {
  if (&from == target) return "";
  if (!from.is_structured()) return std::nullopt;
  for (auto child = from.begin(); child != from.end(); ++child) {
    const std::optional<std::string> rest = way_to(target, *child);
    if (!rest) continue;
    return (from.is_array() ? fmt::format("[{}]", child - from.begin()) : '.' + child.key()) + *rest;
  }
  return std::nullopt;
}

}  // namespace

std::string Field::path() const {
  const std::string way = (value_ == nullptr ? "" : way_to(value_, *document_).value()) + absent_keys_;
  return way.empty() ? "the document" : way.substr(way.starts_with('.') ? 1 : 0);
}

void Field::expect(bool condition, std::string_view wanted) const {
  if (condition) return;
  std::string found = "missing";
  if (*this) found = value_->is_structured() ? fmt::format("an {}", value_->type_name()) : value_->dump();
  fail("{:.200} is {:.200}, but must be {}", *this, found, wanted);
}

Field Field::operator[](std::string_view key) const {
  if (*this) {
    expect(is_object(), "an object");
    if (const auto found = value_->find(key); found != value_->end()) return {document_, &*found};
  }
  return {document_, value_, (absent_keys_ + '.').append(key)};
}

std::vector<std::string> Field::keys() const {
  std::vector<std::string> names;
  if (!*this) return names;
  expect(is_object(), "an object");
  for (const auto& item : value_->items()) names.push_back(item.key());
  return names;
}

std::size_t Field::size() const {
  expect(*this && value_->is_array(), "a list");
  return value_->size();
}

std::vector<Field> Field::items() const {
  std::vector<Field> fields(size());
  for (std::size_t i = 0; i < fields.size(); ++i) fields[i] = item(i);
  return fields;
}

void Field::allow_only(const std::vector<std::string_view>& known) const {
  for (const std::string& key : keys()) {
    require(std::ranges::contains(known, key), "{:.200} is not supported; the keys here are {}", (*this)[key],
            fmt::join(known, ", "));
  }
}

}  // namespace polyrope
