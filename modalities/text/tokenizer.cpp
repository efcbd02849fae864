#include "polyrope/tokenizer.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/json_file.h"
#include "base/require.h"
#include "polyrope/utf8_stream.h"
#include "text/byte_pairs.h"
#include "text/pattern.h"

namespace polyrope {
namespace {

/// What a ByteLevel step splits by when it has no pattern of its own: GPT-2's rule.
constexpr std::string_view kByteLevelWords =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

/// The steps of one stage of the file: none, one, or those that a Sequence lists under `list`.
std::vector<nlohmann::json> steps_of(const nlohmann::json& file, const char* stage, const char* list) {
  const nlohmann::json step = file.value(stage, nlohmann::json());
  if (step.is_null()) return {};
  if (step.at("type") == "Sequence") return step.at(list);
  return std::vector<nlohmann::json>(1, step);
}

bool read_composes(const nlohmann::json& file) {
  const auto steps = steps_of(file, "normalizer", "normalizers");
  for (const nlohmann::json& step : steps) {
    require(step.at("type") == "NFC", "normalizer {} is not supported; only NFC is", step.at("type").dump());
  }
  return !steps.empty();
}

std::vector<Pattern> read_patterns(const nlohmann::json& file) {
  std::vector<Pattern> patterns;
  bool byte_level = false;
  for (const nlohmann::json& step : steps_of(file, "pre_tokenizer", "pretokenizers")) {
    const std::string type = step.at("type");
    require(!byte_level, "pre_tokenizer {} after ByteLevel is not supported", type);
    if (type == "Split" && step.at("behavior") == "Isolated" && step.at("pattern").contains("Regex")) {
      patterns.emplace_back(step.at("pattern").at("Regex").get<std::string>());
    } else if (type == "Digits") {
      patterns.emplace_back(step.value("individual_digits", false) ? R"(\p{N})" : R"(\p{N}+)");
    } else if (type == "ByteLevel" && !step.value("add_prefix_space", false)) {
      byte_level = true;
      if (step.value("use_regex", true)) patterns.emplace_back(kByteLevelWords);
    } else {
      fail("pre_tokenizer {} is not supported", step.dump());
    }
  }
  require(byte_level, "there is no ByteLevel pre_tokenizer; only byte-level BPE is supported");
  return patterns;
}

std::vector<TokenId> read_opening(const nlohmann::json& file) {
  std::vector<TokenId> ids;
  for (const nlohmann::json& step : steps_of(file, "post_processor", "processors")) {
    const std::string type = step.at("type");
    if (type == "ByteLevel") continue;  // it moves offsets only
    require(type == "TemplateProcessing", "post_processor {} is not supported", type);
    for (const nlohmann::json& piece : step.at("single")) {
      if (piece.contains("Sequence")) break;
      const std::string name = piece.at("SpecialToken").at("id");
      for (const nlohmann::json& id : step.at("special_tokens").at(name).at("ids"))
        ids.push_back(token_id(id));
    }
  }
  return ids;
}

void require_readable(std::string_view text) {
  // utf8proc sorts a run of combining marks in quadratic time. Unicode's own bound for real text is 30.
  constexpr int kMaxMarks = 1000;
  int marks = 0;
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  for (Index at = 0; at < std::ssize(text);) {
    utf8proc_int32_t code = 0;
    const auto length = utf8proc_iterate(bytes + at, std::ssize(text) - at, &code);
    require(length > 0, "the text is not UTF-8: byte {} is {:#04x}", at, bytes[at]);
    const utf8proc_category_t kind = utf8proc_category(code);
    marks = kind == UTF8PROC_CATEGORY_MN || kind == UTF8PROC_CATEGORY_MC ? marks + 1 : 0;
    require(marks <= kMaxMarks, "at byte {}, a run of combining marks is past the limit of {}", at,
            kMaxMarks);
    at += length;
  }
}

std::string composed(std::string_view text) {
  utf8proc_uint8_t* bytes = nullptr;
  const auto length =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &bytes,
                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE));
  const std::unique_ptr<void, decltype(&std::free)> owner(bytes, std::free);
  if (length < 0) fail("cannot normalise the text: {}", utf8proc_errmsg(length));
  return {reinterpret_cast<const char*>(bytes), static_cast<std::size_t>(length)};
}

}  // namespace

struct Tokenizer::Tables {
  struct Added {
    std::string name;
    TokenId id = 0;
    bool special = false;
  };

  BytePairs pairs;
  bool composes;
  std::vector<Pattern> patterns;
  std::vector<TokenId> opening;
  std::array<std::vector<Added>, 256> added;  // by first byte, the longest first
  std::vector<std::string> bytes;             // by id

  explicit Tables(const nlohmann::json& file)
      : pairs(file.at("model")),
        composes(read_composes(file)),
        patterns(read_patterns(file)),
        opening(read_opening(file)) {
    for (const auto& [token, id] : pairs.vocabulary()) name_token(id, token);
    for (const nlohmann::json& token : file.value("added_tokens", nlohmann::json::array())) add(token);
    const auto longer = [](const Added& a, const Added& b) { return a.name.size() > b.name.size(); };
    for (std::vector<Added>& rivals : added) std::stable_sort(rivals.begin(), rivals.end(), longer);
  }

  void name_token(TokenId id, const std::string& token) {
    if (id >= std::ssize(bytes)) bytes.resize(id + 1);
    bytes[id] = token;
  }

  void add(const nlohmann::json& entry) {
    const Added token{entry.at("content"), token_id(entry.at("id")), entry.value("special", false)};
    require(!token.name.empty(), "added token {} is empty", token.id);
    for (const char* option : {"single_word", "lstrip", "rstrip"}) {
      require(!entry.value(option, false), "added token {} sets {}, which is not supported", token.name,
              option);
    }
    name_token(token.id, token.name);
    added[static_cast<unsigned char>(token.name[0])].push_back(token);
  }

  /// The longest added token, special or not, that a non-empty `text` begins with.
  const Added* added_at(std::string_view text, bool special) const {
    for (const Added& token : added[static_cast<unsigned char>(text[0])]) {
      if (token.special == special && text.starts_with(token.name)) return &token;
    }
    return nullptr;
  }

  /// Walks through `text`, handing over its added tokens of one kind and the stretches between them.
  template <class OnText, class OnToken>
  void scan(std::string_view text, bool special, const OnText& on_text, const OnToken& on_token) const {
    for (std::size_t at = 0; at < text.size();) {
      const Added* token = added_at(text.substr(at), special);
      if (token == nullptr) {
        ++at;
        continue;
      }
      on_text(text.substr(0, at));
      on_token(token->id);
      text.remove_prefix(at + token->name.size());
      at = 0;
    }
    on_text(text);
  }

  void encode_words(std::string_view text, std::vector<TokenId>& ids) const {
    if (text.empty()) return;
    const std::string normal = composes ? composed(text) : std::string(text);
    std::vector<std::string_view> words{normal};
    for (const Pattern& pattern : patterns) words = pattern.split(words);
    for (const std::string_view word : words) pairs.encode(word, ids);
  }
};

Tokenizer Tokenizer::load(const std::filesystem::path& file) {
  Tokenizer tokenizer;
  tokenizer.tables_ = read_json(
      file, [](const nlohmann::json& json) { return std::make_shared<Tables>(json); }, kMaxTokenizerBytes);
  return tokenizer;
}

std::vector<TokenId> Tokenizer::encode(std::string_view text) const {
  require_readable(text);
  std::vector<TokenId> ids;
  tables_->scan(
      text, /*special=*/false, [&](std::string_view words) { tables_->encode_words(words, ids); },
      [&](TokenId id) { ids.push_back(id); });
  return ids;
}

std::string Tokenizer::decode(std::span<const TokenId> ids) const {
  Utf8Stream stream;
  std::string text;
  for (const TokenId id : ids) text += stream.push(bytes_of(id));
  return text + stream.finish();
}

std::string_view Tokenizer::bytes_of(TokenId id) const {
  return id >= 0 && id < size() ? std::string_view(tables_->bytes[id]) : std::string_view();
}

std::optional<TokenId> Tokenizer::added_token(std::string_view name) const {
  if (name.empty()) return std::nullopt;
  for (const Tables::Added& token : tables_->added[static_cast<unsigned char>(name[0])]) {
    if (token.name == name) return token.id;
  }
  return std::nullopt;
}

std::span<const TokenId> Tokenizer::opening() const { return tables_->opening; }

Index Tokenizer::size() const { return std::ssize(tables_->bytes); }

void TokenWriter::markup(std::string_view markup) {
  const auto special = [&](TokenId id) {
    encode_pending();
    ids_.push_back(id);
  };
  tokenizer_.tables_->scan(markup, /*special=*/true, [&](std::string_view plain) { text(plain); }, special);
}

std::vector<TokenId> TokenWriter::take() {
  encode_pending();
  return std::exchange(ids_, {});
}

void TokenWriter::encode_pending() {
  const std::vector<TokenId> encoded = tokenizer_.encode(pending_);
  ids_.insert(ids_.end(), encoded.begin(), encoded.end());
  pending_.clear();
}

}  // namespace polyrope
