#include "text/byte_pairs.h"

#include <functional>
#include <nlohmann/json.hpp>
#include <queue>
#include <utility>

#include "base/require.h"
#include "text/spelling.h"

namespace polyrope {
namespace {

constexpr TokenId kNoToken = -1;

bool is_continuation_byte(char byte) { return (byte & 0xC0) == 0x80; }

std::string_view first_character(std::string_view text) {
  std::size_t length = 1;
  while (length < text.size() && is_continuation_byte(text[length])) ++length;
  return text.substr(0, length);
}

std::string_view last_character(std::string_view text) {
  std::size_t start = text.empty() ? 0 : text.size() - 1;
  while (start > 0 && is_continuation_byte(text[start])) --start;
  return text.substr(start);
}

std::uint64_t pair_key(TokenId left, TokenId right) {
  return std::uint64_t{static_cast<std::uint32_t>(left)} << 32 | static_cast<std::uint32_t>(right);
}

/// Newer files write a merge as two strings, older ones as one with a space in it.
std::pair<std::string, std::string> halves_of(const nlohmann::json& merge) {
  if (merge.is_array()) return {merge.at(0).get<std::string>(), merge.at(1).get<std::string>()};
  const auto both = merge.get<std::string>();
  const std::size_t space = both.find(' ');
  return {both.substr(0, space), both.substr(space + 1)};
}

}  // namespace

TokenId token_id(const nlohmann::json& id) {
  // Far above any released vocabulary; it bounds the table from ids to bytes.
  constexpr std::uint64_t kIds = 1 << 22;
  if (id.is_number_unsigned() && id.get<std::uint64_t>() < kIds) return id;
  fail("token id {:.80} is outside the whole numbers from 0 to {}", id.dump(), kIds - 1);
}

BytePairs::BytePairs(const nlohmann::json& model)
    : whole_words_first_(model.value("ignore_merges", false)),
      byte_fallback_(model.value("byte_fallback", nlohmann::json()) == true) {
  const std::string type = model.value("type", "BPE");
  require(type == "BPE", "model type {} is not supported; only BPE is", type);
  for (const char* option : {"dropout", "continuing_subword_prefix", "end_of_word_suffix"}) {
    const std::string text = model.value(option, nlohmann::json()).dump();
    require(text == "null" || text == "false" || text == "0.0" || text == R"("")",
            "model.{} = {} is not supported", option, text);
  }

  const auto key_of = [&](const std::string& spelling) {
    return byte_fallback_ ? spelling : from_byte_level(spelling);
  };
  vocabulary_.reserve(model.at("vocab").size());
  merges_.reserve(model.at("merges").size());
  for (const auto& entry : model.at("vocab").items())
    vocabulary_.emplace(key_of(entry.key()), token_id(entry.value()));
  for (int byte = 0; byte < 256; ++byte)
    byte_ids_[byte] = id_of(byte_fallback_ ? byte_token(byte) : std::string{static_cast<char>(byte)});

  std::uint32_t rank = 0;
  for (const nlohmann::json& merge : model.at("merges")) {
    const auto halves = halves_of(merge);
    const std::string left = key_of(halves.first), right = key_of(halves.second);
    const TokenId first = id_of(left), second = id_of(right), result = id_of(left + right);
    if (first < 0 || second < 0 || result < 0) fail("the merge {} is not in the vocabulary", merge.dump());
    merges_[pair_key(first, second)] = {rank++, result};
    if (byte_fallback_)
      joinable_.insert(pair_key(id_of(last_character(left)), id_of(first_character(right))));
  }
}

TokenId BytePairs::id_of(std::string_view token) const {
  const auto found = vocabulary_.find(std::string(token));
  return found == vocabulary_.end() ? kNoToken : found->second;
}

void BytePairs::append_bytes(std::string_view bytes, std::vector<TokenId>& ids) const {
  for (const unsigned char byte : bytes) {
    require(byte_ids_[byte] != kNoToken,
            "the vocabulary cannot spell the byte {:#04x}; remove it from the text", byte);
    ids.push_back(byte_ids_[byte]);
  }
}

void BytePairs::encode(std::string_view word, const std::vector<bool>& special,
                       std::vector<TokenId>& ids) const {
  const auto plain_id_of = [&](std::string_view token) {
    const TokenId id = id_of(token);
    return id == kNoToken || special[id] ? kNoToken : id;
  };
  if (const TokenId whole = whole_words_first_ ? plain_id_of(word) : kNoToken; whole != kNoToken) {
    ids.push_back(whole);
    return;
  }

  std::size_t first = ids.size();
  if (!byte_fallback_) {
    append_bytes(word, ids);
    merge_tail(ids, first, special);
    return;
  }
  // The word may be a whole text. Cutting it wherever no merge can cross keeps the heap small and the time
  // linear.
  for (TokenId previous = kNoToken; !word.empty();) {
    const std::string_view character = first_character(word);
    const TokenId id = plain_id_of(character);
    if (id == kNoToken) {
      append_bytes(character, ids);
    } else {
      if (previous != kNoToken && !joinable_.contains(pair_key(previous, id))) {
        merge_tail(ids, first, special);
        first = ids.size();
      }
      ids.push_back(id);
    }
    previous = id;
    word.remove_prefix(character.size());
  }
  merge_tail(ids, first, special);
}

void BytePairs::merge_tail(std::vector<TokenId>& ids, std::size_t first,
                           const std::vector<bool>& special) const {
  // A linked list of symbols. A merge keeps the left symbol.
  struct Symbol {
    TokenId id;
    Index previous;
    Index next;
  };
  const auto size = static_cast<Index>(ids.size() - first);
  if (size < 2) return;
  std::vector<Symbol> symbols(size);
  for (Index at = 0; at < size; ++at) symbols[at] = {ids[first + at], at - 1, at + 1};
  const auto merge_at = [&](Index at) -> const Merge* {
    if (at < 0 || symbols[at].next == size) return nullptr;
    const auto found = merges_.find(pair_key(symbols[at].id, symbols[symbols[at].next].id));
    return found == merges_.end() || special[found->second.result] ? nullptr : &found->second;
  };

  using Candidate = std::pair<std::uint32_t, Index>;  // the lowest rank first, then the leftmost
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  const auto consider = [&](Index at) {
    if (const Merge* merge = merge_at(at)) candidates.emplace(merge->rank, at);
  };
  for (Index at = 0; at < size; ++at) consider(at);

  while (!candidates.empty()) {
    const auto [rank, at] = candidates.top();
    candidates.pop();
    const Merge* merge = merge_at(at);
    if (merge == nullptr || merge->rank != rank) continue;  // an earlier merge took one of its halves
    Symbol& left = symbols[at];
    Symbol& right = symbols[left.next];
    left = {merge->result, left.previous, right.next};
    right.id = kNoToken;
    if (left.next < size) symbols[left.next].previous = at;
    consider(left.previous);
    consider(at);
  }
  ids.resize(first);
  for (Index at = 0; at < size; at = symbols[at].next) ids.push_back(symbols[at].id);
}

}  // namespace polyrope
