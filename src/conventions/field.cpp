#include "conventions/field.h"

#include <fmt/format.h>

#include <algorithm>

namespace polyrope {

void Field::expect(bool condition, std::string_view wanted) const {
  if (condition) return;
  std::string found = "missing";
  if (*this) found = value_->is_structured() ? fmt::format("an {}", value_->type_name()) : value_->dump();
  fail("{} is {}, but must be {}", path_.empty() ? "the document" : path_, found, wanted);
}

Field Field::operator[](std::string_view key) const {
  std::string path = path_.empty() ? std::string(key) : fmt::format("{}.{}", path_, key);
  if (!*this) return {nullptr, std::move(path)};
  expect(is_object(), "an object");
  const auto found = value_->find(key);
  return {found == value_->end() ? nullptr : &*found, std::move(path)};
}

std::vector<std::string> Field::keys() const {
  std::vector<std::string> names;
  if (!*this) return names;
  expect(is_object(), "an object");
  for (const auto& item : value_->items()) names.push_back(item.key());
  return names;
}

std::vector<Field> Field::items() const {
  expect(*this && value_->is_array(), "a list");
  std::vector<Field> fields;
  for (const nlohmann::json& item : *value_)
    fields.push_back({&item, fmt::format("{}[{}]", path_, fields.size())});
  return fields;
}

void Field::allow_only(const std::vector<std::string_view>& known) const {
  for (const std::string& key : keys()) {
    require(std::find(known.begin(), known.end(), key) != known.end(),
            "{} is not supported; the keys here are {}", (*this)[key].path(), fmt::join(known, ", "));
  }
}

}  // namespace polyrope
