#include "vlm/hub/digest.h"

#include <fmt/format.h>

#include <array>
#include <fstream>
#include <vector>

#include "base/require.h"

namespace polyrope::vlm {
namespace {

constexpr std::size_t kSha1Digits = 40;
constexpr std::size_t kSha256Digits = 64;

}  // namespace

Digest::Digest(const EVP_MD* algorithm) : state_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  require(state_ && EVP_DigestInit(state_.get(), algorithm) == 1, "OpenSSL cannot start a hash");
}

void Digest::add(std::string_view bytes) { EVP_DigestUpdate(state_.get(), bytes.data(), bytes.size()); }

std::string Digest::finish() {
  std::array<unsigned char, EVP_MAX_MD_SIZE> bytes{};
  unsigned size = 0;
  EVP_DigestFinal(state_.get(), bytes.data(), &size);
  return fmt::format("{:02x}", fmt::join(bytes.begin(), bytes.begin() + size, ""));
}

bool is_digest(std::string_view text) {
  return (text.size() == kSha1Digits || text.size() == kSha256Digits) &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool has_digest(const std::filesystem::path& file, std::string_view expected) {
  const bool git = expected.size() == kSha1Digits;
  Digest digest(git ? EVP_sha1() : EVP_sha256());
  if (git) digest.add(fmt::format("blob {}{}", file_size(file), '\0'));
  std::ifstream in(file, std::ios::binary);
  std::vector<char> block(1 << 20);
  while (in.read(block.data(), std::ssize(block)).gcount() > 0) {
    digest.add({block.data(), static_cast<std::size_t>(in.gcount())});
  }
  return digest.finish() == expected;
}

}  // namespace polyrope::vlm
