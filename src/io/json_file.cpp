#include "io/json_file.h"

#include "support/require.h"

namespace polyrope {
namespace {

/// Copying and printing a value recurse.
constexpr int kMaxJsonDepth = 64;

/// Checks the nesting before a tree is built, which for a text of brackets would take gigabytes.
struct DepthCheck : nlohmann::json_sax<nlohmann::json> {
  int depth = 0;

  bool start_object(std::size_t /*size*/) override { return ++depth <= kMaxJsonDepth; }
  bool start_array(std::size_t size) override { return start_object(size); }
  bool end_object() override { return depth-- > 0; }
  bool end_array() override { return end_object(); }
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool key(string_t& /*name*/) override { return true; }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    fail("not valid JSON in UTF-8: {:.300}", error.what());
  }
};

}  // namespace

nlohmann::json parse_json(std::string_view text, std::size_t max_bytes) {
  require(text.size() <= max_bytes, "{} bytes of JSON are past the limit of {}", text.size(), max_bytes);
  // The parser's own callback could count levels, but with it a list of objects takes quadratic time.
  DepthCheck depth_check;
  require(nlohmann::json::sax_parse(text, &depth_check), "the JSON is nested past the limit of {} levels",
          kMaxJsonDepth);
  return nlohmann::json::parse(text);
}

}  // namespace polyrope
