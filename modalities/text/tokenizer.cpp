#include "polyrope/tokenizer.h"

#include <utility>

#include "base/require.h"
#include "text/tokenizer_file.h"

namespace polyrope {

Tokenizer Tokenizer::load(const std::filesystem::path& file) {
  Tokenizer tokenizer;
  tokenizer.file_ = std::make_shared<const TokenizerFile>(read_tokenizer_file(file));
  tokenizer.special_ = {tokenizer.file_, &tokenizer.file_->special};
  return tokenizer;
}

Tokenizer Tokenizer::with_special(TokenId id) const {
  require(id >= 0 && id < size(), "token id {} is outside the vocabulary of {}", id, size());
  auto special = std::make_shared<std::vector<bool>>(*special_);
  (*special)[id] = true;
  Tokenizer changed = *this;
  changed.special_ = std::move(special);
  return changed;
}

std::vector<TokenId> Tokenizer::encode(std::string_view text) const {
  std::vector<TokenId> ids;
  encode_onto(ids, text, /*continues=*/false);
  return ids;
}

void Tokenizer::encode_onto(std::vector<TokenId>& ids, std::string_view text, bool continues) const {
  require_readable(text);
  const auto on_token = [&](TokenId id) { ids.push_back(id); };
  const auto on_normalized = [&](std::string_view stretch) {
    std::string words(stretch);
    for (const std::string_view word : file_->pre_tokenizer.split(words, !continues && ids.empty()))
      file_->model.encode(word, *special_, ids);
  };
  const auto on_verbatim = [&](std::string_view stretch) {
    file_->normalized.scan(file_->normalizer.apply(stretch), *special_, false, on_normalized, on_token);
  };
  file_->verbatim.scan(text, *special_, false, on_verbatim, on_token);
}

std::string Tokenizer::decode(std::span<const TokenId> ids) const {
  DecodeStream stream(*this);
  std::string text = stream.push(ids);
  return text + stream.finish();
}

std::string_view Tokenizer::bytes_of(TokenId id) const {
  return id >= 0 && id < size() ? std::string_view(file_->bytes[id]) : std::string_view();
}

std::optional<TokenId> Tokenizer::added_token(std::string_view name) const { return file_->added.find(name); }

std::span<const TokenId> Tokenizer::opening() const { return file_->opening; }

Index Tokenizer::size() const { return std::ssize(file_->bytes); }

void TokenWriter::markup(std::string_view markup) {
  const auto special = [&](TokenId id) {
    encode_pending();
    ids_.push_back(id);
  };
  tokenizer_.file_->added.scan(
      markup, *tokenizer_.special_, true, [&](std::string_view plain) { text(plain); }, special);
}

std::vector<TokenId> TokenWriter::take() {
  encode_pending();
  continues_ = true;
  return std::exchange(ids_, {});
}

void TokenWriter::encode_pending() {
  tokenizer_.encode_onto(ids_, pending_, continues_);
  pending_.clear();
}

std::string DecodeStream::push(std::span<const TokenId> ids) {
  std::string text;
  for (const TokenId id : ids) {
    std::string_view bytes = tokenizer_.bytes_of(id);
    if (bytes.empty()) continue;
    if (std::exchange(at_start_, false) && tokenizer_.file_->strips_space && bytes[0] == ' ')
      bytes.remove_prefix(1);
    text += characters_.push(bytes);
  }
  return text;
}

}  // namespace polyrope
