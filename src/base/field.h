#pragma once

#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/require.h"

namespace polyrope {

/// A place in a JSON document, which may be empty. Errors name it. null counts as absent.
class Field {
 public:
  Field() = default;
  explicit Field(const nlohmann::json& document) : document_(&document), value_(&document) {}

  explicit operator bool() const { return value_ != nullptr && absent_keys_.empty() && !value_->is_null(); }
  /// "rope_scaling.mrope_section[2]". It searches the document, so it is for messages alone. A Field formats
  /// as its path.
  std::string path() const;
  bool is_object() const { return *this && value_->is_object(); }
  bool is_list() const { return *this && value_->is_array(); }
  bool is_number() const { return *this && value_->is_number(); }
  bool is_bool() const { return *this && value_->is_boolean(); }
  bool is_string() const { return *this && value_->is_string(); }

  Field operator[](std::string_view key) const;
  /// This field if it is there, else the other.
  Field operator|(const Field& other) const { return *this ? *this : other; }
  std::vector<std::string> keys() const;
  /// The length of a list.
  std::size_t size() const;
  Field item(std::size_t index) const { return {document_, &value_->at(index)}; }
  std::vector<Field> items() const;
  /// Throws if the object has a key that is not among these.
  void allow_only(const std::vector<std::string_view>& known) const;

  template <class T>
  T as() const {
    if constexpr (std::is_same_v<T, bool>) {
      expect(*this && value_->is_boolean(), "true or false");
    } else if constexpr (std::is_same_v<T, std::string>) {
      expect(*this && value_->is_string(), "a string");
    } else if constexpr (std::is_integral_v<T>) {
      const double number = as<double>();
      expect(number == std::floor(number) &&
                 std::abs(number) < static_cast<double>(std::numeric_limits<T>::max()),
             "a whole number of a usual size");
    } else {
      expect(is_number(), "a number");
    }
    return value_->get<T>();
  }

  template <class T>
  T value_or(T fallback) const {
    return *this ? as<T>() : std::move(fallback);
  }

  template <class T>
  std::vector<T> list() const {
    std::vector<T> values;
    values.reserve(size());
    for (std::size_t i = 0; i < size(); ++i) values.push_back(item(i).as<T>());
    return values;
  }

  /// Throws "<path> is <value>, but must be <wanted>" unless `condition` holds.
  void expect(bool condition, std::string_view wanted) const;

 private:
  Field(const nlohmann::json* document, const nlohmann::json* value, std::string absent_keys = {})
      : document_(document), value_(value), absent_keys_(std::move(absent_keys)) {}

  const nlohmann::json* document_ = nullptr;
  /// The last value on the way here that exists, and the keys that lead on from it: ".rope_scaling.type".
  const nlohmann::json* value_ = nullptr;
  std::string absent_keys_;
};

}  // namespace polyrope

template <>
struct fmt::formatter<polyrope::Field> : formatter<string_view> {
  auto format(const polyrope::Field& field, format_context& context) const {
    return formatter<string_view>::format(field.path(), context);
  }
};
