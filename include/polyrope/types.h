#pragma once

#include <cstddef>
#include <string_view>

namespace polyrope {

using Index = std::ptrdiff_t;

/// The slots [begin, end). A slot is a token's place in order; it is not its position.
struct Span {
  Index begin = 0;
  Index end = 0;

  constexpr Index size() const { return end - begin; }
  constexpr bool empty() const { return end <= begin; }
  bool operator==(const Span&) const = default;
};

/// Tensors are f32, bf16 or f16. Caches may also be int8, and weights int8 or int4. Cache files store the
/// numbers.
enum class Type { kF32, kBf16, kF16, kInt8, kInt4 };

/// In bytes, rounded up.
constexpr Index size_of(Type type) {
  if (type == Type::kF32) return 4;
  return type == Type::kBf16 || type == Type::kF16 ? 2 : 1;
}

constexpr std::string_view name_of(Type type) {
  constexpr std::string_view kNames[] = {"f32", "bf16", "f16", "int8", "int4"};
  return kNames[static_cast<int>(type)];
}

}  // namespace polyrope
