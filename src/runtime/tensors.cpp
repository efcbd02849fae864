#include "runtime/tensors.h"

#include <algorithm>
#include <cstdint>

#include "base/arithmetic.h"
#include "base/require.h"

namespace polyrope {
namespace {

bool is_empty(ConstView view) { return view.tokens() == 0 || view.heads() == 0 || view.channels() == 0; }

/// The addresses from a view's first byte to its last, over its first `tokens` tokens and `heads` heads.
Span address_range(ConstView view, Index tokens, Index heads) {
  const auto address = [](const void* pointer) { return reinterpret_cast<std::intptr_t>(pointer); };
  return {address(view.data()),
          address(view.data(tokens - 1, heads - 1)) + view.channels() * size_of(view.type())};
}

/// Whether two ranges never meet when each repeats at its period.
bool take_turns(Span a, Index a_period, Span b, Index b_period) {
  if (a_period != b_period || a_period == 0) return false;
  const Index lead = ((b.begin - a.begin) % a_period + a_period) % a_period;
  return a.size() <= lead && lead + b.size() <= a_period;
}

}  // namespace

Index tokens_per_task(Shape shape) {
  constexpr Index kElements = 32768;
  return divide_up(kElements, std::max<Index>(shape.heads * shape.channels, 1));
}

void require_shape(ConstView view, std::string_view name, Shape shape) {
  require(view.shape() == shape, "{} has the shape [{}, {}, {}], but must be [{}, {}, {}]", name,
          view.tokens(), view.heads(), view.channels(), shape.tokens, shape.heads, shape.channels);
}

void require_writable(ConstView view, std::string_view name) {
  if (is_empty(view)) return;
  const auto nested = [&](Index inner, Index inner_stride, Index outer, Index outer_stride) {
    return (inner == 1 || inner_stride >= view.channels()) &&
           (outer == 1 || outer_stride >= (inner - 1) * inner_stride + view.channels());
  };
  const Strides strides = view.strides();
  require(nested(view.heads(), strides.head, view.tokens(), strides.token) ||
              nested(view.tokens(), strides.token, view.heads(), strides.head),
          "{} overlaps itself: its strides [{}, {}] are too small for the shape [{}, {}, {}]", name,
          strides.token, strides.head, view.tokens(), view.heads(), view.channels());
}

void require_apart(ConstView out, std::string_view out_name, ConstView in, std::string_view in_name) {
  if (is_empty(out) || is_empty(in)) return;
  const Index out_size = size_of(out.type());
  const Index in_size = size_of(in.type());
  const bool apart =
      clamp(address_range(out, out.tokens(), out.heads()), address_range(in, in.tokens(), in.heads()))
          .empty() ||
      take_turns(address_range(out, 1, out.heads()), out.strides().token * out_size,
                 address_range(in, 1, in.heads()), in.strides().token * in_size) ||
      take_turns(address_range(out, out.tokens(), 1), out.strides().head * out_size,
                 address_range(in, in.tokens(), 1), in.strides().head * in_size);
  require(apart, "{} overlaps {}, but needs memory of its own", out_name, in_name);
}

bool may_overlap(ConstView view, ConstView first, ConstView last) {
  const auto whole = [](ConstView x) { return address_range(x, x.tokens(), x.heads()); };
  return !is_empty(view) && !clamp(whole(view), hull(whole(first), whole(last))).empty();
}

void require_same_or_apart(ConstView out, std::string_view out_name, ConstView in, std::string_view in_name) {
  const bool same = out.data() == in.data() && out.type() == in.type() && out.shape() == in.shape() &&
                    out.strides().token == in.strides().token && out.strides().head == in.strides().head;
  if (!same) require_apart(out, out_name, in, in_name);
}

void copy(ConstView from, View to) {
  require_shape(to, "the copy's destination", from.shape());
  require_writable(to, "the copy's destination");
  require_apart(to, "the copy's destination", from, "its source");
  for (Index token = 0; token < from.tokens(); ++token) {
    kernels::convert(rows_of_token(from, token), rows_of_token(to, token));
  }
}

}  // namespace polyrope
