#pragma once

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "support/require.h"

namespace polyrope {

/// A place in a JSON document, which may be empty. Errors name it. null counts as absent.
class Field {
 public:
  Field() = default;
  explicit Field(const nlohmann::json& document) : value_(&document) {}

  explicit operator bool() const { return value_ != nullptr && !value_->is_null(); }
  const std::string& path() const { return path_; }
  bool is_object() const { return *this && value_->is_object(); }
  bool is_number() const { return *this && value_->is_number(); }

  Field operator[](std::string_view key) const;
  /// This field if it is there, else the other.
  Field operator|(const Field& other) const { return *this ? *this : other; }
  std::vector<std::string> keys() const;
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
    return *this ? as<T>() : fallback;
  }

  template <class T>
  std::vector<T> list() const {
    std::vector<T> values;
    for (const Field& item : items()) values.push_back(item.as<T>());
    return values;
  }

  /// Throws "<path> is <value>, but must be <wanted>" unless `condition` holds.
  void expect(bool condition, std::string_view wanted) const;

 private:
  Field(const nlohmann::json* value, std::string path) : value_(value), path_(std::move(path)) {}

  const nlohmann::json* value_ = nullptr;
  std::string path_;
};

}  // namespace polyrope
