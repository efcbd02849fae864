#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "kernels/gemm/drivers.h"
#include "kernels/gemm/simd_float.h"

namespace polyrope::kernels {
namespace {

/// Copies the part of b that a product uses into a whole matrix of the given type, with zeros in its dead
/// rows.
GemmArgs repack(GemmArgs args, Type type, bool for_onednn, Buffer& memory) {
  constexpr Index kStripRows = 8;
  const Span columns = widen(args.columns, kColumnGroup);
  Panels copy = Panels::layout(type, args.depth.size(), columns.size(), for_onednn);
  copy.data = memory.reserve(copy.bytes());

  // Whole strips of live rows that already have the layout are copied as they are.
  const Panels& b = args.b;
  const bool alike =
      b.type == type && b.panel_width == copy.panel_width && columns.begin % b.panel_width == 0;
  const Span inner =
      alike
          ? clamp({round_up(args.live.begin, kStripRows), round_down(args.live.end, kStripRows)}, args.depth)
          : Span{args.depth.end, args.depth.end};
  for (Index column = 0; column < columns.size() && !inner.empty(); column += b.panel_width) {
    std::memcpy(copy.element(inner.begin - args.depth.begin, column),
                b.element(inner.begin, columns.begin + column), b.row_offset(inner.size()));
  }

  alignas(kCacheLine) float floats[kStripRows * kMaxSide];
  const auto convert_strip = [&](Span rows) {
    const Rows strip{floats, Type::kF32, rows.size(), columns.size()};
    const Span live = clamp(args.live, rows);
    if (live != rows) std::fill_n(floats, strip.count * strip.width, 0.0F);
    read_rows(b, live, columns, strip.rows(moved(live, -rows.begin)));
    write_rows(strip, copy, rows.begin - args.depth.begin);
  };
  for_each_piece({args.depth.begin, inner.begin}, kStripRows, convert_strip);
  for_each_piece({inner.end, args.depth.end}, kStripRows, convert_strip);
  if (for_onednn) copy.zero_padding();
  args.b = copy;
  args.live = moved(args.live, -args.depth.begin);
  args.depth = {0, copy.depth};
  args.columns = moved(args.columns, -columns.begin);
  return args;
}

/// The product with b as oneDNN reads it: whole, and in its own panels of this type.
GemmArgs in_onednn_layout(const GemmArgs& args, Type type, Buffer& memory) {
  const Panels& b = args.b;
  const Panels wanted = Panels::layout(type, b.depth, b.width, true);
  const bool in_place = b.type == type && b.panel_width == wanted.panel_width &&
                        b.panel_depth == wanted.panel_depth && args.live == Span{0, b.depth} &&
                        args.depth == args.live && args.columns.begin % b.panel_width == 0;
  return in_place ? args : repack(args, type, true, memory);
}

}  // namespace

bool run_simd_floats(const GemmKernel& /*kernel*/, GemmWorkspace& workspace, const GemmArgs& args) {
  if (args.rerotation) {
    rerotating_gemm(args);
    return true;
  }
  const bool dequantize_once = args.b.type == Type::kInt8 && args.a.count >= kRowsToRepack;
  simd_float_gemm(dequantize_once ? repack(args, Type::kF32, cpu_features().avx512, workspace.b) : args);
  return true;
}

bool run_onednn_floats(const GemmKernel& kernel, GemmWorkspace& workspace, const GemmArgs& args) {
  GemmArgs padded = in_onednn_layout(args, kernel.operand_type, workspace.b);
  padded.a.count = padded.c.count = round_up(args.a.count, kernel.padding.rows);
  workspace.onednn.multiply(padded);
  return true;
}

bool run_emulated_bf16(const GemmKernel& kernel, GemmWorkspace& workspace, const GemmArgs& args) {
  GemmArgs widened = in_onednn_layout(args, kernel.operand_type, workspace.b);
  if (args.a.type != Type::kBf16 || !widened.b.has_zero_padding()) {
    throw std::logic_error("oneDNN needs bf16 operands with zero padding");
  }
  // The product of two bf16 numbers is exact in f32, which is also what the instructions add in.
  const Rows a{workspace.scratch.reserve<float>(args.a.count * args.a.width), Type::kF32, args.a.count,
               args.a.width};
  convert(args.a, a);
  widened.a = a;
  simd_float_gemm(widened);
  return true;
}

}  // namespace polyrope::kernels
