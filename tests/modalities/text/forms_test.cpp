#include "modalities/text/forms.h"

#include "polyrope/tokenizer.h"
#include "support/refusal.h"

namespace polyrope::testing {
namespace {

using Ids = std::vector<TokenId>;
using Json = nlohmann::json;

Tokenizer tokenizer_of(const Json& file, const std::string& config = "{}", const char* model_type = "llama") {
  const ScratchFolder folder;
  folder.write("tokenizer_config.json", config);
  folder.write("config.json", Json{{"model_type", model_type}}.dump());
  return Tokenizer::load(folder.write("tokenizer.json", file.dump()));
}

Ids markup_ids(const Tokenizer& tokenizer, const std::string& markup) {
  TokenWriter writer(tokenizer);
  writer.markup(markup);
  return writer.take();
}

TEST(TokenizerForms, EncodeAndDecodeAsTheTokenizersLibraryDoes) {
  const Json expected = text_file("forms");
  ASSERT_EQ(expected["forms"].size(), 12);
  for (const auto& [name, form] : expected["forms"].items()) {
    const Tokenizer tokenizer = tokenizer_of(tokenizer_form(name));
    for (std::size_t at = 0; at < expected["texts"].size(); ++at) {
      const std::string text = expected["texts"][at];
      const Json& each = form["cases"][at];
      SCOPED_TRACE(name + ": " + expected["texts"][at].dump());
      EXPECT_EQ(tokenizer.encode(text), each["as_text"].get<Ids>());
      EXPECT_EQ(markup_ids(tokenizer, text), each["as_markup"].get<Ids>());
      EXPECT_EQ(tokenizer.decode(each["as_markup"].get<Ids>()), each["decoded"].get<std::string>());
    }
  }
}

TEST(TokenizerForms, Llama2FollowsItsConfigAsInTransformers) {
  const auto decoded = [](const std::string& config) {
    const Tokenizer tokenizer = tokenizer_of(tokenizer_form("llama2"), config);
    std::string bytes;
    for (const TokenId id : markup_ids(tokenizer, "a<s>a<s> a")) bytes += tokenizer.bytes_of(id);
    return bytes;
  };
  EXPECT_EQ(decoded(R"({"tokenizer_class": "TokenizersBackend"})"), " a<s> a<s>  a");
  EXPECT_EQ(decoded(R"({"tokenizer_class": "LlamaTokenizer"})"), " a<s>a<s> a");
  EXPECT_EQ(decoded(R"({"tokenizer_class": "LlamaTokenizerFast", "legacy": true})"), " a<s> a<s> a");
  EXPECT_EQ(decoded(R"({"tokenizer_class": "LlamaTokenizer", "add_prefix_space": false})"), "a<s>a<s> a");
}

TEST(TokenizerForms, MetaspaceFollowsThatConfigExceptInMistral) {
  const auto decoded = [](const char* model_type) {
    const Tokenizer tokenizer =
        tokenizer_of(tokenizer_form("mistral first"),
                     R"({"tokenizer_class": "LlamaTokenizer", "legacy": true})", model_type);
    return tokenizer.decode(markup_ids(tokenizer, "<s>a"));
  };
  EXPECT_EQ(decoded("llama"), "<s> a");
  EXPECT_EQ(decoded("mistral"), "<s>a");
}

TEST(TokenizerForms, OnlyTheStartOfAPromptIsFirst) {
  const Tokenizer tokenizer = tokenizer_of(tokenizer_form("mistral first"));
  TokenWriter writer(tokenizer);
  writer.text("7");
  EXPECT_THAT(tokenizer.bytes_of(writer.take().at(0)), ::testing::StartsWith(" "));
  writer.text("7");
  EXPECT_EQ(tokenizer.bytes_of(writer.take().at(0)), "7");
}

TEST(TokenizerForms, StreamWholeCharactersAndDropOnlyTheFirstSpace) {
  const Tokenizer tokenizer = tokenizer_of(tokenizer_form("llama2"));
  const Json vocabulary = text_file("fallback")["model"]["vocab"];
  DecodeStream stream(tokenizer);
  std::vector<std::string> pieces;
  for (const char* token : {"\u2581", "\u2581", "a", "<0xD0>", "<0xB6>", "</s>", "\u2581", "<0xD0>"})
    pieces.push_back(stream.push(vocabulary.at(token).get<TokenId>()));
  EXPECT_THAT(pieces, ::testing::ElementsAre("", " ", "a", "", "ж", "</s>", " ", ""));
  EXPECT_EQ(stream.finish(), "\uFFFD");
}

TEST(TokenizerForms, TextCannotMergeIntoASpecialToken) {
  Json file = tokenizer_form("paddleocr_vl");
  const TokenId id = file["model"]["vocab"].at("at");
  file["added_tokens"].push_back({{"id", id}, {"content", "at"}, {"special", false}});
  for (const bool whole_words : {false, true}) {
    file["model"]["ignore_merges"] = whole_words;
    const Tokenizer plain = tokenizer_of(file), guarded = plain.with_special(id);
    EXPECT_EQ(plain.encode("at"), Ids{id});
    EXPECT_EQ(guarded.encode("at").size(), 2);
    EXPECT_EQ(markup_ids(guarded, "at"), Ids{id});
    EXPECT_THAT([&] { plain.with_special(plain.size()); }, Refuses("outside the vocabulary"));
  }
}

TEST(TokenizerForms, EncodeLongTextWithoutSpaces) {
  const Tokenizer tokenizer = tokenizer_of(tokenizer_form("llama2"));
  for (const char* repeated : {"a", "<", "thecat", "𓀀"}) {
    std::string text;
    while (text.size() < 200'000) text += repeated;
    EXPECT_EQ(tokenizer.decode(tokenizer.encode(text)), text);
  }
}

TEST(TokenizerForms, RefuseOtherStepsByName) {
  const std::pair<const char*, const char*> cases[] = {
      {R"({"normalizer": {"type": "Precompiled"}})", "Precompiled"},
      {R"({"normalizer": {"type": "Replace", "pattern": {"Regex": " +"}, "content": " "}})", "Regex"},
      {R"({"pre_tokenizer": {"type": "Metaspace", "replacement": "_"}})", "replacement '_'"},
      {R"({"pre_tokenizer": {"type": "Metaspace", "prepend_scheme": "last"}})", "'last'"},
      {R"({"pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "Digits"}, {"type": "Metaspace"}]}})",
       "only as the first step"},
      {R"({"pre_tokenizer": {"type": "ByteLevel"}})", "byte_fallback with a ByteLevel"},
      {R"({"decoder": {"type": "Metaspace", "decoders": null}})", "Metaspace"},
      {R"({"decoder": null})", "lacks \"Replace\""},
      {R"({"added_tokens": [{"id": 1, "content": "<s>", "special": true, "normalized": true}]})",
       "<s> sets normalized"},
      {R"({"model": {"vocab": {"<0xD0>": null}}})", "cannot spell the byte 0xd0"},
  };
  for (const auto& [change, cause] : cases) {
    Json file = tokenizer_form("llama2");
    file.merge_patch(Json::parse(change));
    EXPECT_THAT([&] { tokenizer_of(file).encode("ж"); }, Refuses(cause));
  }
}

}  // namespace
}  // namespace polyrope::testing
