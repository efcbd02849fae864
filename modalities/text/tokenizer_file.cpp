#include "text/tokenizer_file.h"

#include <optional>

#include "base/field.h"
#include "base/json_file.h"
#include "base/require.h"
#include "text/spelling.h"

namespace polyrope {
namespace {

/// The steps of one stage of the file: none, one, or those that a Sequence lists under `list`.
std::vector<nlohmann::json> steps_of(const nlohmann::json& file, const char* stage, const char* list) {
  const nlohmann::json step = file.value(stage, nlohmann::json());
  if (step.is_null()) return {};
  if (step.at("type") == "Sequence") return step.at(list);
  return std::vector<nlohmann::json>(1, step);
}

bool begins_with(const std::vector<nlohmann::json>& steps, const char* type) {
  return !steps.empty() && steps[0].at("type") == type;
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

/// Checks that the decoder is SentencePiece's, and tells whether it strips a leading space.
bool read_strips_space(const nlohmann::json& file) {
  const auto usual = parse_json(R"([
      {"type": "Replace", "pattern": {"String": "\u2581"}, "content": " "}, {"type": "ByteFallback"},
      {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 0}])");
  const auto steps = steps_of(file, "decoder", "decoders");
  for (std::size_t at = 0; at < steps.size(); ++at) {
    require(
        at < usual.size() && steps[at] == usual[at],
        "decoder {:.200} is not supported as step {}; byte fallback takes Replace, ByteFallback, Fuse and "
        "an optional Strip of one leading space",
        steps[at].dump(), at + 1);
  }
  require(steps.size() >= 3, "the decoder lacks {}, which byte fallback needs",
          usual[std::min<std::size_t>(steps.size(), 2)]["type"].dump());
  return steps.size() == usual.size();
}

/// transformers' LlamaTokenizer takes only the model from the file, and puts its own Metaspace before it.
/// This is that step's prepend_scheme, if transformers would use that class for the folder.
std::optional<std::string> llama_prepend_scheme(const std::filesystem::path& folder) {
  const std::filesystem::path config = folder / "tokenizer_config.json", model = folder / "config.json";
  // Mistral's checkpoints name the class too, but transformers reads their files as they are.
  const auto is_mistral = [](const nlohmann::json& document) {
    return Field(document)["model_type"].value_or(std::string()) == "mistral";
  };
  if (!exists(config) || (exists(model) && read_json(model, is_mistral))) return std::nullopt;
  const auto scheme_in = [](const nlohmann::json& document) -> std::optional<std::string> {
    const Field settings(document);
    if (!settings["tokenizer_class"].value_or(std::string()).starts_with("LlamaTokenizer"))
      return std::nullopt;
    if (!settings["add_prefix_space"].value_or(true)) return "never";
    return settings["legacy"].value_or(false) ? "always" : "first";
  };
  return read_json(config, scheme_in, kMaxTokenizerBytes);
}

void set_token(TokenizerFile& tokenizer, TokenId id, std::string bytes, bool special) {
  if (id >= std::ssize(tokenizer.bytes)) {
    tokenizer.bytes.resize(id + 1);
    tokenizer.special.resize(id + 1);
  }
  tokenizer.bytes[id] = std::move(bytes);
  tokenizer.special[id] = special;
}

void read_tokens(const nlohmann::json& file, TokenizerFile& tokenizer) {
  const auto decoded = [&](const std::string& token) {
    return tokenizer.model.byte_fallback() ? from_sentencepiece(token) : token;
  };
  for (const auto& [token, id] : tokenizer.model.vocabulary())
    set_token(tokenizer, id, decoded(token), false);

  std::vector<AddedTokens::Token> added, verbatim, normalized;
  for (const nlohmann::json& entry : file.value("added_tokens", nlohmann::json::array())) {
    const std::string name = entry.at("content");
    const TokenId id = token_id(entry.at("id"));
    require(!name.empty(), "added token {} is empty", id);
    require_readable(name);
    for (const char* option : {"single_word", "lstrip", "rstrip"}) {
      require(!entry.value(option, false), "added token {} sets {}, which is not supported", name, option);
    }
    const bool special = entry.value("special", false), normalizes = entry.value("normalized", false);
    const std::string sought = normalizes ? tokenizer.normalizer.apply(name) : name;
    // Special tokens are found in markup, before it is joined with text and normalized.
    require(!special || sought == name,
            "special token {} sets normalized, which is not supported with a normalizer that changes it",
            name);
    added.emplace_back(name, id);
    (normalizes ? normalized : verbatim).emplace_back(sought, id);
    set_token(tokenizer, id, special ? name : decoded(sought), special);
  }
  tokenizer.added = AddedTokens(std::move(added));
  tokenizer.verbatim = AddedTokens(std::move(verbatim));
  tokenizer.normalized = AddedTokens(std::move(normalized));
}

TokenizerFile tokenizer_in(const nlohmann::json& file, const std::filesystem::path& folder) {
  BytePairs model(file.at("model"));
  const bool fallback = model.byte_fallback();
  auto normalizers = steps_of(file, "normalizer", "normalizers");
  auto pre_tokenizers = steps_of(file, "pre_tokenizer", "pretokenizers");
  bool strips_space = fallback && read_strips_space(file);
  if (fallback && (begins_with(normalizers, "Prepend") || begins_with(pre_tokenizers, "Metaspace"))) {
    if (const std::optional<std::string> scheme = llama_prepend_scheme(folder)) {
      normalizers.clear();
      pre_tokenizers.assign(1, {{"type", "Metaspace"}, {"prepend_scheme", *scheme}, {"split", false}});
      strips_space = scheme != "never";
    }
  }

  TokenizerFile tokenizer{.model = std::move(model),
                          .normalizer = Normalizer(normalizers),
                          .pre_tokenizer = PreTokenizer(pre_tokenizers),
                          .opening = read_opening(file),
                          .strips_space = strips_space};
  if (tokenizer.pre_tokenizer.byte_level()) {
    require(!fallback, "model.byte_fallback with a ByteLevel pre_tokenizer is not supported");
  } else {
    require(fallback,
            "there is no ByteLevel pre_tokenizer and no model.byte_fallback; BPE needs one of them");
  }
  read_tokens(file, tokenizer);
  return tokenizer;
}

}  // namespace

TokenizerFile read_tokenizer_file(const std::filesystem::path& file) {
  return read_json(
      file, [&](const nlohmann::json& json) { return tokenizer_in(json, file.parent_path()); },
      kMaxTokenizerBytes);
}

}  // namespace polyrope
