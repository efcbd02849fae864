#include "vlm/layers/rows.h"

#include "base/arithmetic.h"

namespace polyrope::vlm {

void for_each_row(Context& cpu, Index rows, const std::function<void(Index)>& task) {
  constexpr Index kRowsPerTask = 16;
  const auto run = [&](Index part) {
    const Span own = piece({0, rows}, kRowsPerTask, part);
    for (Index row = own.begin; row < own.end; ++row) task(row);
  };
  if (rows <= kRowsPerTask) return run(0);
  cpu.for_each(divide_up(rows, kRowsPerTask), run);
}

void add_rows(Context& cpu, Rows to, const Eigen::Ref<const TokenMatrix<>>& addend) {
  for_each_row(cpu, to.rows(), [&](Index row) { to.row(row) += addend.row(row); });
}

TokenMatrix<> project(Context& cpu, const Linear& linear, const TokenMatrix<>& x, const Linear* then) {
  TokenMatrix<> y(x.rows(), (then != nullptr ? *then : linear).outputs());
  linear.apply(cpu, {x, 1}, {y, 1}, {.then = then});
  return y;
}

}  // namespace polyrope::vlm
