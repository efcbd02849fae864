#include "conventions/own_json.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "conventions/placement.h"
#include "conventions/schema.h"
#include "rotary/scaled_frequencies.h"

namespace polyrope {
namespace {

using OrderedJson = nlohmann::ordered_json;

template <class T>
concept Scalar = std::is_arithmetic_v<T> || std::is_same_v<T, std::string>;
template <class T>
concept Optional = requires(T value) { value.has_value(); };
template <class T>
concept List = requires(T value) { value.begin(); };

// Keys that are absent keep what `value` holds. Stored files leave keys out, so the structs' defaults are
// part of format 1.
template <class T>
void read_into(const Field& field, T& value, const schema::Names& also_known = {}) {
  if constexpr (Scalar<T>) {
    value = field.as<T>();
  } else if constexpr (std::is_enum_v<T>) {
    const schema::Names names = schema::names(value);
    const auto found = std::find(names.begin(), names.end(), field.as<std::string>());
    field.expect(found != names.end(), fmt::format("one of {}", fmt::join(names, ", ")));
    value = static_cast<T>(found - names.begin());
  } else if constexpr (Optional<T>) {
    read_into(field, value.emplace());
  } else if constexpr (std::is_same_v<T, std::array<double, 3>>) {
    value = read_channels(field);
  } else if constexpr (List<T>) {
    for (const Field& item : field.items()) read_into(item, value.emplace_back());
  } else {
    schema::Names known;
    schema::keys(value, [&](std::string_view key, auto member) {
      known.push_back(key);
      if (field[key]) read_into(field[key], value.*member);
    });
    known.append_range(also_known);
    field.allow_only(known);
  }
}

// Whether a key is written even at its default. Most are. The exceptions are the options that the scaling or
// the rule ignores, and a few rarely used keys that decide no angle.
bool always_stated(const Scaling& scaling, std::string_view key) { return scaling_reads(scaling.type, key); }
bool always_stated(const GridPlacement& rule, std::string_view key) { return rule_reads(rule, key); }
bool always_stated(const auto& /*object*/, std::string_view key) {
  return key != "score_cap" && key != "unsupported_scores" && key != "has_attention";
}

// `usual` is what the reader starts from. Without `defaults`, only what differs from it is written.
template <class T>
OrderedJson written(const T& value, bool defaults, const T& usual = {}) {
  if constexpr (Scalar<T>) {
    return value;
  } else if constexpr (std::is_enum_v<T>) {
    return schema::names(value).at(static_cast<std::size_t>(value));
  } else if constexpr (Optional<T>) {
    return value ? written(*value, defaults) : OrderedJson();
  } else if constexpr (List<T>) {
    OrderedJson list = OrderedJson::array();
    for (const auto& item : value) list.push_back(written(item, defaults));
    return list;
  } else {
    OrderedJson object = OrderedJson::object();
    schema::keys(value, [&](const char* key, auto member) {
      if (value.*member != usual.*member || (defaults && always_stated(value, key))) {
        object[key] = written(value.*member, defaults, usual.*member);
      }
    });
    return object;
  }
}

std::string document_of(const Convention& convention, bool defaults) {
  OrderedJson document = {{schema::kVersionKey, schema::kVersion}};
  document.update(written(convention, defaults));
  return document.dump(2, ' ', false, OrderedJson::error_handler_t::replace);
}

// A flag's value is a number, a truth value, a list of numbers joined by '/', or else a word.
nlohmann::json flag_value(std::string value) {
  if (value.contains('/')) {
    std::replace(value.begin(), value.end(), '/', ',');
    value = "[" + value + "]";
  }
  nlohmann::json parsed = nlohmann::json::parse(value, nullptr, false);
  return parsed.is_discarded() ? nlohmann::json(value) : parsed;
}

}  // namespace

std::array<double, 3> read_channels(const Field& field) {
  const std::vector<double> values = field.list<double>();
  field.expect(values.size() == 3, "three numbers, for red, green and blue");
  return {values[0], values[1], values[2]};
}

Convention read_own_json(const Field& document) {
  const Field version = document[schema::kVersionKey];
  version.expect(version.value_or(0) == schema::kVersion,
                 fmt::format("{}, the format that this version of polyrope reads", schema::kVersion));
  Convention convention;
  read_into(document, convention, {schema::kVersionKey});
  return convention;
}

std::string json_without_defaults(const Convention& convention) { return document_of(convention, false); }

std::string Convention::to_json() const { return document_of(*this, true); }

Scaling Scaling::parse(std::string_view text) {
  require(std::all_of(text.begin(), text.end(), [](char each) { return each > ' ' && each <= '~'; }),
          "a scaling is written in ASCII without spaces, as in yarn:factor=4,axis=t");
  const std::size_t colon = std::min(text.find(':'), text.size());
  nlohmann::json options = {{"type", text.substr(0, colon)}};
  std::istringstream rest(std::string(text.substr(std::min(colon + 1, text.size()))));
  for (std::string option; std::getline(rest, option, ',');) {
    const std::size_t equals = option.find('=');
    const std::string key = equals == std::string::npos ? "factor" : option.substr(0, equals);
    require(!options.contains(key), "the scaling \"{}\" gives its {} twice", text, key);
    options[key] = flag_value(option.substr(equals + 1));
  }
  const bool has_factor = options.contains("factor");
  const nlohmann::json document = {{"scaling", std::move(options)}};
  Scaling scaling;
  read_into(Field(document)["scaling"], scaling);
  const bool needs_factor =
      scaling.type == kLinear || scaling.type == kNtk || scaling.type == kYarn || scaling.type == kLlama3;
  require(has_factor || !needs_factor, "the scaling \"{0}\" needs a factor, as in {1}:4", text,
          name_of(scaling.type));
  return scaling;
}

}  // namespace polyrope
