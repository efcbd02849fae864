#include "text/byte_pairs.h"

#include <utf8proc.h>

#include <functional>
#include <nlohmann/json.hpp>
#include <queue>
#include <utility>

#include "base/require.h"

namespace polyrope {
namespace {

constexpr TokenId kNoToken = -1;

/// As in GPT-2, the file spells each byte as a visible character: itself if it is one in Latin-1, else the
/// next unused one from U+0100 on. This is the way back, with -1 for a character that stands for no byte.
constexpr auto kByteOfCharacter = [] {
  std::array<int, 256 + 68> bytes{};
  int next = 256;
  for (int byte = 0; byte < 256; ++byte) {
    const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    bytes[byte] = visible ? byte : -1;
    if (!visible) bytes[next++] = byte;
  }
  return bytes;
}();

std::string bytes_spelled(std::string_view spelling) {
  std::string bytes;
  for (std::string_view rest = spelling; !rest.empty();) {
    utf8proc_int32_t code = static_cast<unsigned char>(rest[0]);
    const auto length = code < 0x80 ? 1
                                    : utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(rest.data()),
                                                       std::ssize(rest), &code);
    // Special tokens may be listed in the vocabulary as they are.
    if (length < 0 || code >= std::ssize(kByteOfCharacter) || kByteOfCharacter[code] < 0) {
      return std::string(spelling);
    }
    bytes += static_cast<char>(kByteOfCharacter[code]);
    rest.remove_prefix(length);
  }
  return bytes;
}

std::uint64_t pair_key(TokenId left, TokenId right) {
  return std::uint64_t{static_cast<std::uint32_t>(left)} << 32 | static_cast<std::uint32_t>(right);
}

/// Newer files write a merge as two strings, older ones as one with a space in it.
std::pair<std::string, std::string> halves_of(const nlohmann::json& merge) {
  if (merge.is_array())
    return {bytes_spelled(merge.at(0).get<std::string>()), bytes_spelled(merge.at(1).get<std::string>())};
  const auto both = merge.get<std::string>();
  const std::size_t space = both.find(' ');
  return {bytes_spelled(both.substr(0, space)), bytes_spelled(both.substr(space + 1))};
}

}  // namespace

TokenId token_id(const nlohmann::json& id) {
  // Far above any released vocabulary; it bounds the table from ids to bytes.
  constexpr std::uint64_t kIds = 1 << 22;
  if (id.is_number_unsigned() && id.get<std::uint64_t>() < kIds) return id;
  fail("token id {:.80} is outside the whole numbers from 0 to {}", id.dump(), kIds - 1);
}

BytePairs::BytePairs(const nlohmann::json& model) : whole_words_first_(model.value("ignore_merges", false)) {
  const std::string type = model.value("type", "BPE");
  require(type == "BPE", "model type {} is not supported; only byte-level BPE is", type);
  for (const char* option : {"byte_fallback", "dropout", "continuing_subword_prefix", "end_of_word_suffix"}) {
    const nlohmann::json value = model.value(option, nlohmann::json());
    const std::string text = value.dump();
    require(text == "null" || text == "false" || text == "0.0" || text == R"("")",
            "model.{} = {} is not supported; only byte-level BPE is", option, text);
  }

  vocabulary_.reserve(model.at("vocab").size());
  merges_.reserve(model.at("merges").size());
  for (const auto& entry : model.at("vocab").items()) {
    vocabulary_.emplace(bytes_spelled(entry.key()), token_id(entry.value()));
  }
  const auto id_of = [&](const std::string& bytes) {
    const auto found = vocabulary_.find(bytes);
    return found == vocabulary_.end() ? kNoToken : found->second;
  };
  for (int byte = 0; byte < 256; ++byte) byte_ids_[byte] = id_of({static_cast<char>(byte)});

  std::size_t rank = 0;
  for (const nlohmann::json& merge : model.at("merges")) {
    const auto [left, right] = halves_of(merge);
    const TokenId first = id_of(left), second = id_of(right), result = id_of(left + right);
    if (first < 0 || second < 0 || result < 0) fail("the merge {} is not in the vocabulary", merge.dump());
    merges_[pair_key(first, second)] = {rank++, result};
  }
}

const BytePairs::Merge* BytePairs::find_merge(TokenId left, TokenId right) const {
  const auto found = merges_.find(pair_key(left, right));
  return found == merges_.end() ? nullptr : &found->second;
}

void BytePairs::encode(std::string_view word, std::vector<TokenId>& ids) const {
  if (whole_words_first_) {
    if (const auto found = vocabulary_.find(std::string(word)); found != vocabulary_.end()) {
      ids.push_back(found->second);
      return;
    }
  }

  // A linked list of symbols, one a byte at first. A merge keeps the left symbol.
  struct Symbol {
    TokenId id;
    Index previous;
    Index next;
  };
  const Index size = std::ssize(word);
  std::vector<Symbol> symbols(size);
  for (Index at = 0; at < size; ++at) {
    const auto byte = static_cast<unsigned char>(word[at]);
    require(byte_ids_[byte] != kNoToken,
            "the vocabulary cannot spell the byte {:#04x}; remove it from the text", byte);
    symbols[at] = {byte_ids_[byte], at - 1, at + 1};
  }
  const auto merge_at = [&](Index at) {
    return at < 0 || symbols[at].next == size ? nullptr
                                              : find_merge(symbols[at].id, symbols[symbols[at].next].id);
  };

  using Candidate = std::pair<std::size_t, Index>;  // the lowest rank first, then the leftmost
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
  for (Index at = 0; at < size; at = symbols[at].next) ids.push_back(symbols[at].id);
}

}  // namespace polyrope
