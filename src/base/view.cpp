#include "polyrope/view.h"

#include <cstdint>
#include <string_view>

#include "base/require.h"

namespace polyrope {
namespace {

/// 256 Ti elements: more than any machine holds, and small enough that no byte offset overflows.
constexpr double kMaxElements = 0x1p48;

void require_addressable(Shape shape, Strides strides) {
  require(
      shape.tokens >= 0 && shape.heads >= 0 && shape.channels >= 0 && strides.token >= 0 && strides.head >= 0,
      "a view's shape [{}, {}, {}] and strides [{}, {}] must not be negative", shape.tokens, shape.heads,
      shape.channels, strides.token, strides.head);
  const auto product = [](Index a, Index b) { return static_cast<double>(a) * static_cast<double>(b); };
  require(product(shape.tokens, strides.token) + product(shape.heads, strides.head) < kMaxElements &&
              product(shape.tokens + shape.heads, shape.channels) < kMaxElements,
          "a view of shape [{}, {}, {}] is past the limit of 2^48 elements", shape.tokens, shape.heads,
          shape.channels);
}

void require_within(Span span, Index size, std::string_view what) {
  require(0 <= span.begin && span.begin <= span.end && span.end <= size,
          "{} [{}, {}) are outside the view's {}", what, span.begin, span.end, size);
}

}  // namespace

Strides Strides::token_major(Shape shape) {
  require_addressable(shape, {});
  return {.token = shape.heads * shape.channels, .head = shape.channels};
}

Strides Strides::head_major(Shape shape) {
  require_addressable(shape, {});
  return {.token = shape.channels, .head = shape.tokens * shape.channels};
}

template <class Void>
BasicView<Void>::BasicView(Void* data, Type type, Shape shape, Strides strides)
    : data_(data), type_(type), shape_(shape), strides_(strides) {
  require(size_of(type) > 1, "a view's type is {}, but must be f32, bf16 or f16", name_of(type));
  require_addressable(shape, strides);
  require(data != nullptr || shape.tokens == 0 || shape.heads == 0 || shape.channels == 0,
          "a view of shape [{}, {}, {}] has no data", shape.tokens, shape.heads, shape.channels);
}

template <class Void>
BasicView<Void> BasicView<Void>::tokens(Span span) const {
  require_within(span, tokens(), "tokens");
  return {data(span.begin), type_, {span.size(), heads(), channels()}, strides_};
}

template <class Void>
BasicView<Void> BasicView<Void>::heads(Span span) const {
  require_within(span, heads(), "heads");
  return {data(0, span.begin), type_, {tokens(), span.size(), channels()}, strides_};
}

template <class Void>
BasicView<Void> BasicView<Void>::channels(Span span) const {
  require_within(span, channels(), "channels");
  const BasicView elements(data_, type_, {channels(), 0, 0}, {.token = 1});
  return {elements.data(span.begin), type_, {tokens(), heads(), span.size()}, strides_};
}

template <class Void>
BasicView<Void> BasicView<Void>::split(Index heads) const {
  require(heads > 0 && channels() % heads == 0, "a matrix of {} columns does not divide into {} heads",
          channels(), heads);
  return {data_, type_, {tokens(), heads, channels() / heads}, {strides_.token, channels() / heads}};
}

template class BasicView<void>;
template class BasicView<const void>;

}  // namespace polyrope
