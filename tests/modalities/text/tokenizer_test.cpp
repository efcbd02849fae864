#include "polyrope/tokenizer.h"

#include <nlohmann/json.hpp>

#include "support/refusal.h"
#include "support/scratch_folder.h"

namespace polyrope::testing {
namespace {

using Ids = std::vector<TokenId>;
using Json = nlohmann::json;

std::string text_data(const std::string& name) { return POLYROPE_TEST_DATA "/text/" + name + ".json"; }

TEST(Tokenizer, GivesTheIdsOfTheTokenizersLibrary) {
  const Json cases = Json::parse(contents_of(text_data("expected")))["cases"];
  ASSERT_GT(cases.size(), 70);
  for (const Json& each : cases) {
    const std::string text = each["text"];
    SCOPED_TRACE(each["style"].dump() + each["text"].dump());
    const Tokenizer tokenizer = Tokenizer::load(text_data(each["style"]));
    EXPECT_EQ(tokenizer.encode(text), each["as_text"].get<Ids>());
    EXPECT_EQ(tokenizer.decode(tokenizer.encode(text)), each["decoded"].get<std::string>());

    TokenWriter writer(tokenizer);
    writer.markup(text);
    Ids ids = writer.take();
    ids.insert(ids.begin(), tokenizer.opening().begin(), tokenizer.opening().end());
    EXPECT_EQ(ids, each["as_markup"].get<Ids>());
  }
}

TEST(Tokenizer, JoinsNeighbouringPiecesButNeverIntoASpecialToken) {
  const Tokenizer tokenizer = Tokenizer::load(text_data("qwen"));
  TokenWriter writer(tokenizer);
  writer.markup("<|im_start|> th");
  writer.text("e <|im_");
  writer.text("end|>");
  Ids expected = tokenizer.encode(" the <|im_end|>");
  EXPECT_THAT(expected, ::testing::Not(::testing::Contains(*tokenizer.added_token("<|im_end|>"))));
  expected.insert(expected.begin(), *tokenizer.added_token("<|im_start|>"));
  EXPECT_EQ(writer.take(), expected);
  EXPECT_EQ(writer.take(), Ids{});
}

TEST(Tokenizer, EncodesVeryLongWords) {
  const Tokenizer tokenizer = Tokenizer::load(text_data("qwen"));
  for (const char repeated : {'a', ' ', '<', '\n'}) {
    const std::string text(200'000, repeated);
    EXPECT_EQ(tokenizer.decode(tokenizer.encode(text)), text);
  }
}

TEST(Tokenizer, RefusesTextThatIsNotUtf8) {
  const Tokenizer tokenizer = Tokenizer::load(text_data("smol"));
  EXPECT_THAT([&] { tokenizer.encode("caf\xE9"); }, Refuses("byte 3 is 0xe9"));
}

TEST(Tokenizer, RefusesARunOfMarksThatWouldTakeLongToSort) {
  const Tokenizer tokenizer = Tokenizer::load(text_data("qwen"));
  std::string text = "a";
  for (int pair = 0; pair < 500; ++pair) text += "\u0301\u0323";
  EXPECT_FALSE(tokenizer.encode(text + text).empty());
  EXPECT_THAT([&] { tokenizer.encode(text + "\u0301"); }, Refuses("combining marks is past the limit"));
}

TEST(Tokenizer, RefusesWhatItDoesNotImplement) {
  const std::pair<const char*, const char*> cases[] = {
      {R"({"model": {"type": "Unigram"}})", "Unigram"},
      {R"({"model": {"byte_fallback": true}})", "byte fallback"},
      {R"({"model": {"merges": ["no such"]}})", "not in the vocabulary"},
      {R"({"model": {"vocab": {"huge": 2000000000}}})", "2000000000"},
      {R"({"model": {"vocab": {"wraps": 4294967297}}})", "4294967297"},
      {R"({"added_tokens": [{"id": 1e300, "content": "<m>"}]})", "token id 1e+300"},
      {R"({"pre_tokenizer": {"type": "Split", "behavior": "Isolated", "pattern": {"Regex": "\\C"}}})",
       "\\C is disabled"},
      {R"({"model": {"vocab": null}})", "vocab"},
      {R"({"normalizer": {"type": "Lowercase"}})", "Lowercase"},
      {R"({"pre_tokenizer": {"type": "Whitespace"}})", "Whitespace"},
      {R"({"pre_tokenizer": null})", "no ByteLevel"},
      {R"({"pre_tokenizer": {"type": "Split", "behavior": "Isolated", "pattern": {"Regex": "("}}})",
       "offset 1"},
      {R"({"post_processor": {"type": "BertProcessing"}})", "BertProcessing"},
      {R"({"added_tokens": [{"id": 1, "content": "<m>", "lstrip": true}]})", "lstrip"},
  };
  const ScratchFolder folder;
  for (const auto& [change, cause] : cases) {
    Json file = Json::parse(contents_of(text_data("qwen")));
    file.merge_patch(Json::parse(change));
    const auto load = [&] { Tokenizer::load(folder.write("tokenizer.json", file.dump())); };
    EXPECT_THAT(load, Refuses(cause));
    EXPECT_THAT(load, Refuses("tokenizer.json"));
  }
  EXPECT_THAT([&] { Tokenizer::load(folder.write("deep.json", std::string(100'000, '['))); },
              Refuses("nested past the limit"));
}

}  // namespace
}  // namespace polyrope::testing
