#include <ctime>

#include "support/refusal.h"
#include "support/scratch_folder.h"
#include "vlm/chat/jinja/template.h"
#include "vlm/chat/json_values.h"

#include <nlohmann/json.hpp>

namespace polyrope::testing {
namespace {

namespace jinja = vlm::jinja;

std::string rendered(const std::string& source, const jinja::Dict& variables = {},
                     const jinja::Limits& limits = {}) {
  return jinja::to_utf8(jinja::Template(source).render(variables, limits));
}

std::string repeated(const std::string& text, int times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

// The expected texts are jinja2's: see update_expected.py.
TEST(Jinja, RendersAndRefusesAsJinja2Does) {
  const auto file = vlm::parse_ordered_json(contents_of(POLYROPE_TEST_DATA "/chat/jinja.json"));
  const jinja::Dict variables = vlm::to_value(file["variables"]).dict();
  ASSERT_FALSE(file["cases"].empty());
  for (const auto& topic : file["cases"]) {
    for (const auto& each : topic) {
      const std::string source = each["template"];
      SCOPED_TRACE(source);
      if (each["text"].is_null()) {
        EXPECT_THAT([&] { rendered(source, variables); }, Refuses("line "));
      } else {
        EXPECT_EQ(rendered(source, variables), each["text"].get<std::string>());
      }
    }
  }
}

TEST(Jinja, NamesWhatItRefusesAndItsLine) {
  const std::pair<const char*, const char*> cases[] = {
      {"\r\n{# \n #}{{ 1 | pprint }}", "line 3: the filter 'pprint' is not supported"},
      {"{% if true %}\n{{ 1 is prime }}{% endif %}", "line 2: the test 'prime' is not supported"},
      {"\n\n{% include '/etc/hostname' %}", "line 3: the tag 'include' is not supported"},
      {"{{ 'a\nb' ~\n 'c'.swapcase() }}", "line 3: the method 'swapcase' is not supported"},
      {"{% macro f() %}\n{{ lipsum() }}{% endmacro %}\n{{ f() }}",
       "line 2: the function 'lipsum' is not supported"},
      {"{{ ''.__class__.__mro__ }}", "line 1: '__class__' is undefined"},
      {"\n{% for x in y %}\n\n", "line 2: this block has no 'endfor'"},
      {"\n{{ raise_exception('Roles must alternate') }}",
       "line 2: the template refuses the conversation: Roles must"},
      {"\xFF\xFE{", "not UTF-8"}};
  for (const auto& each : cases) EXPECT_THAT([&] { rendered(each.first); }, Refuses(each.second));
}

TEST(Jinja, BoundsItsStepsDepthAndMemory) {
  const std::string start = "{% set ns = namespace(v='a') %}{% for i in range(999) %}";
  const std::pair<std::string, const char*> cases[] = {
      {start + "{% for j in range(999) %}{% endfor %}{% endfor %}", "100000 steps"},
      {"{{ ('a' * 999 + 'b') in 'a' * 9999 }}", "100000 steps"},
      {start + "{% set ns.v = ns.v + ns.v %}{% endfor %}", "1 MiB"},
      {start + "{{ 'a' * 999 }}{% endfor %}", "1 MiB"},
      {"{{ 'a'.center(10 ** 15) }}", "1 MiB"},
      {start + "{% set ns.v = [ns.v] %}{% endfor %}", "200 levels"},
      {"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "1000 levels"},
      {"{{ " + repeated("(", 999) + "1" + repeated(")", 999) + " }}", "200 levels"},
      {repeated("{% if 1 %}", 999), "200 levels"},
      {"{{ 1" + repeated(" + 1", 999) + " }}", "400 levels"},
      {"{{ 2 ** 63 }}", "64 bits"},
      {std::string(jinja::Template::kMaxBytes + 1, 'a'), "bytes, past the limit"}};
  const jinja::Limits small{.steps = 100'000, .memory_bytes = 1 << 20};
  for (const auto& each : cases) EXPECT_THAT([&] { rendered(each.first, {}, small); }, Refuses(each.second));
}

TEST(Jinja, KeepsTheTaintOfEachCharacter) {
  const jinja::Dict variables{{U"m", jinja::from_utf8("<Ab>", jinja::kUntrusted)}};
  for (const std::string expression :
       {"m", "m | trim | lower | upper | capitalize | title", "m[:2] + m[2:]", "m | list | join",
        "m[::-1] | reverse", "m.split('A') | join", "m | replace('b', '')", "m | tojson", "[m] | string",
        "'%s' % m", "'{:4}'.format(m)", "m.partition('<')[1] ~ m.rpartition('>')[1]", "m | safe",
        "{m: 0} | first", "m | indent", "strftime_now(m)", "m | list | sort | unique | join", "m * 2"}) {
    int brackets = 0;
    for (const char32_t c : jinja::Template("({{ " + expression + " }})").render(variables)) {
      const bool from_message = jinja::TextView(U"<>").find(c) != jinja::kNowhere;
      brackets += from_message ? 1 : 0;
      if (from_message || jinja::code_of(c) == '(') {
        EXPECT_EQ(jinja::is_untrusted(c), from_message) << expression;
      }
    }
    EXPECT_GE(brackets, 2) << expression;
  }
}

TEST(Jinja, GivesTodaysDate) {
  const auto today = [] {
    const std::time_t now = std::time(nullptr);
    const std::tm local = *std::localtime(&now);
    return std::to_string(local.tm_mday) + "/" + std::to_string(1900 + local.tm_year);
  };
  const std::string before = today(), date = rendered("{{ strftime_now('%-d/%Y') }}");
  EXPECT_THAT(date, ::testing::AnyOf(before, today()));
}

}  // namespace
}  // namespace polyrope::testing
