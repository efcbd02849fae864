#pragma once

#include <string_view>

#include "kernels/rows.h"
#include "polyrope/view.h"
#include "runtime/runtime.h"

namespace polyrope {

/// One head, with a row for each token.
template <class Void>
kernels::BasicRows<Void> rows_of_head(const BasicView<Void>& view, Index head) {
  return {view.data(0, head), view.type(), view.tokens(), view.channels(), view.strides().token};
}

/// One token, with a row for each head.
template <class Void>
kernels::BasicRows<Void> rows_of_token(const BasicView<Void>& view, Index token) {
  return {view.data(token), view.type(), view.heads(), view.channels(), view.strides().head};
}

/// How many tokens make a task that is worth handing to another thread.
Index tokens_per_task(Shape shape);

/// Calls `task(worker, tokens)` on the threads, for pieces of that size that cover a tensor's tokens.
template <class Task>
void share_tokens(Runtime& runtime, Shape shape, const Task& task) {
  const Index step = tokens_per_task(shape);
  runtime.run(divide_up(shape.tokens, step),
              [&](Worker& worker, Index index) { task(worker, piece({0, shape.tokens}, step, index)); });
}

void require_shape(ConstView view, std::string_view name, Shape shape);

/// Throws if the strides give two elements one address.
void require_writable(ConstView view, std::string_view name);

/// Throws if writing to `out` could change `in`. Slices of one fused buffer are apart.
void require_apart(ConstView out, std::string_view out_name, ConstView in, std::string_view in_name);
/// Whether a view meets the memory from one view's first byte to another's last.
bool may_overlap(ConstView view, ConstView first, ConstView last);
/// As require_apart(), but each token may also take its own place.
void require_same_or_apart(ConstView out, std::string_view out_name, ConstView in, std::string_view in_name);

}  // namespace polyrope
