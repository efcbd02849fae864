#include "base/sealed_stream.h"

#include <zlib.h>

#include <limits>
#include <string>
#include <vector>

#include "base/arithmetic.h"
#include "base/require.h"

namespace polyrope {
namespace {

std::uint32_t extend_checksum(std::uint32_t checksum, std::span<const std::byte> bytes) {
  if (bytes.empty()) return checksum;  // zlib takes a null pointer as a request to start afresh
  return crc32_z(checksum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

}  // namespace

SealedWriter::SealedWriter(std::ostream& out, std::string_view signature) : out_(out), signature_(signature) {
  write(std::span(signature));
}

void SealedWriter::write_bytes(std::span<const std::byte> bytes) {
  checksum_ = extend_checksum(checksum_, bytes);
  out_.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
}

void SealedWriter::seal() {
  integer(checksum_);
  write(std::span(signature_));
}

SealedReader::SealedReader(const std::filesystem::path& file, std::string_view signature,
                           std::string_view kind)
    : in_(file, std::ios::binary) {
  std::error_code error;
  const auto size = static_cast<Index>(std::filesystem::file_size(file, error));
  require(!error && in_.is_open(), "it cannot be read: {}", error ? error.message() : "permission denied");
  const auto visit = [&](Span bytes) {
    in_.seekg(bytes.begin);
    left_ = bytes.size();
  };
  const auto text_at = [&](Span bytes) {
    std::string text(bytes.size(), '\0');
    visit(bytes);
    read(std::span(text));
    return text;
  };

  const Index mark = std::ssize(signature);
  const Span body{mark, size - mark - Index{sizeof(std::int64_t)}};
  require(signature.starts_with(text_at({0, std::min(mark, size)})), "it is not {}", kind);
  require(!body.empty() && text_at({size - mark, size}) == signature,
          "it is cut short, or damaged at its end: the closing mark is missing after {} bytes", size);

  constexpr Index kChunk = 1 << 18;
  std::vector<std::byte> chunk(kChunk);
  std::uint32_t checksum = 0;
  visit({0, size});
  for_each_piece({0, body.end}, kChunk, [&](Span bytes) {
    read(std::span(chunk).first(bytes.size()));
    checksum = extend_checksum(checksum, std::span(chunk).first(bytes.size()));
  });
  std::int64_t sealed = 0;
  read(std::span(&sealed, 1));
  require(sealed == checksum, "it is damaged: its checksum does not match its contents");
  visit(body);
}

void SealedReader::read_bytes(std::span<std::byte> bytes) {
  require(std::ssize(bytes) <= left_, "it is damaged: its contents run past its end");
  left_ -= std::ssize(bytes);
  in_.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes));
  require(in_.good(), "reading it failed");
}

Index SealedReader::integer(std::string_view what, Index least, Index most) {
  std::int64_t value = 0;
  read(std::span(&value, 1));
  require(least <= value && value <= most, "it is damaged: {} is {}, outside {} to {}", what, value, least,
          most);
  return value;
}

Index SealedReader::version(Index latest) {
  const Index found = integer("the format version", 1, std::numeric_limits<Index>::max());
  require(found <= latest, "it has format version {}, but this release reads up to {}", found, latest);
  return found;
}

void SealedReader::require_end() const {
  require(left_ == 0, "it is damaged: {} bytes follow its end", left_);
}

double SealedReader::real() {
  double value = 0;
  read(std::span(&value, 1));
  return value;
}

}  // namespace polyrope
