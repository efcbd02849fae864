#include "kernels/gemm/drivers.h"
#include "kernels/gemm/gemv.h"
#include "kernels/gemm/simd_integer.h"
#include "kernels/quant/quantized_weights.h"

namespace polyrope::kernels {
namespace {

/// The product of integers that stands for this one.
GemmArgs in_words(GemmArgs args, const QuantizedA& a, const QuantizedB& b) {
  const Index rows = b.rows_per_word();
  args.a = a.words;
  args.b = b.words;
  args.depth = {args.depth.begin / rows, divide_up(args.depth.end, rows)};
  args.live = {b.scheme == QuantScheme::kInt16 ? args.live.begin / rows : args.depth.begin,
               divide_up(args.live.end, rows)};
  return args;
}

QuantizedA quantized_a(const GemmKernel& kernel, GemmWorkspace& workspace, const GemmArgs& args,
                       const QuantizedB& b) {
  if (args.quantized_a) return *args.quantized_a;
  QuantizedA a = QuantizedA::in(workspace.a, b.scheme, args.a.count,
                                round_up(args.a.count, kernel.padding.rows), args.a.width);
  quantize_a(args.a, b, args.depth.begin, a);
  return a;
}

/// What follows in each plane, in short rows, so that prefetching it is spread over the product.
RowPrefetcher::Tensors block_after(const QuantizedWeights& weights) {
  constexpr Index kRowBytes = 2 * kCacheLine;
  RowPrefetcher::Tensors planes;
  for (Index plane = 0; plane < QuantizedWeights::kPlanes; ++plane) {
    planes[plane] = {weights.data + plane * weights.plane_stride + weights.plane_bytes(), Type::kInt8,
                     weights.plane_bytes() / kRowBytes, kRowBytes};
  }
  return planes;
}

SumScales scales_of(const QuantizedA& a, const QuantizedB& b) {
  const bool compensated = in_bytes(b.scheme) && zero_point_of_a(b.scheme) != 0 && b.role != Role::kValues;
  return {&a, b.column_scales(), compensated ? b.compensations() : nullptr, b.columns()};
}

/// The inner product of a kernel, on the words that in_words() gives.
using MultiplyWords = void(const GemmKernel&, GemmWorkspace&, const GemmArgs& words, const SumScales&);

void multiply_in_simd(const GemmKernel& kernel, GemmWorkspace& /*workspace*/, const GemmArgs& words,
                      const SumScales& scales) {
  simd_integer_gemm(*kernel.scheme, kernel.fused, words, scales);
}

void multiply_in_onednn(const GemmKernel& kernel, GemmWorkspace& workspace, const GemmArgs& words,
                        const SumScales& scales) {
  const bool at_once = onednn_reads_panels(Type::kInt8) && words.depth.size() == words.b.depth;
  GemmArgs sums = words;
  sums.a.count = round_up(words.c.count, kernel.padding.rows);
  for_each_piece({0, words.c.width}, at_once ? words.c.width : words.b.panel_width, [&](Span columns) {
    sums.columns = moved(columns, words.columns.begin);
    sums.c = {workspace.scratch.reserve<std::int32_t>(sums.a.count * columns.size()), Type::kF32,
              words.c.count, columns.size()};
    workspace.onednn.multiply_bytes(sums);
    dequantize_sums(sums.c, scales, sums.columns.begin, words.c.columns(columns), words.accumulate);
  });
}

/// Multiplies by a projection's weights, as they are stored or, for many rows, unpacked. It never declines.
bool multiply_weights(const GemmKernel& kernel, GemmWorkspace& workspace, const GemmArgs& args,
                      MultiplyWords* multiply) {
  if (args.c.count <= kFewRows) {
    quantized_gemv(kernel.fused, args);
    return true;
  }
  const QuantizedB b = unpack_weights(*args.weights, workspace.b);
  RowPrefetcher prefetcher(block_after(*args.weights));
  GemmArgs words = in_words(args, *args.quantized_a, b);
  words.prefetcher = &prefetcher;
  multiply(kernel, workspace, words, scales_of(*args.quantized_a, b));
  return true;
}

/// Takes b from its QuantCache and quantizes a against it. Returns false if the integers are too coarse.
bool multiply_cached(const GemmKernel& kernel, GemmWorkspace& workspace, const GemmArgs& args,
                     MultiplyWords* multiply) {
  if (!args.b_cache) return false;
  const QuantizedB b = args.b_cache->get(args.b, workspace.b, workspace.scratch);
  if (!b.usable()) return false;
  const QuantizedA a = quantized_a(kernel, workspace, args, b);
  if (!(a.error <= args.tolerance)) return false;

  GemmArgs words = in_words(args, a, b);
  words.next = args.next_cache ? args.next_cache->memory() : nullptr;
  multiply(kernel, workspace, words, scales_of(a, b));
  return true;
}

/// Quantizes b one microtile's width at a time, and uses each strip up while it is in the first-level cache.
bool multiply_strips_in_int16(const GemmKernel& kernel, GemmWorkspace& workspace, const GemmArgs& args) {
  const Span columns = widen(args.columns, kColumnGroup);
  const Index width =
      strip_width(columns.size(), (kernel.fused && cpu_features().avx512 ? 4 : 1) * kColumnGroup);
  QuantizedB b = QuantizedB::layout(QuantScheme::kInt16, args.role, args.b.depth, width);
  b.words.data = workspace.b.reserve(b.bytes());
  quantize_b(args.b, args.live, clamp(args.columns, piece(columns, width, 0)), b, 0, workspace.scratch);
  if (!b.usable()) return false;
  const QuantizedA a = quantized_a(kernel, workspace, args, b);
  b.role = Role::kKeys;  // a sink's value is small in every strip, so only the first is checked for one

  GemmArgs words = in_words(args, a, b);
  for_each_piece(columns, width, [&](Span strip) {
    if (strip.begin > columns.begin) quantize_b(args.b, args.live, strip, b, 0, workspace.scratch);
    words.columns = {0, strip.size()};
    words.c = args.c.columns(moved(strip, -columns.begin));
    words.next = strip.end < columns.end ? args.b.element(0, strip.end) : args.next;
    simd_integer_gemm(b.scheme, kernel.fused, words, {&a, b.column_scales()});
  });
  return true;
}

}  // namespace

bool run_simd_int8(const GemmKernel& kernel, GemmWorkspace& workspace, const GemmArgs& args) {
  return (args.weights ? multiply_weights : multiply_cached)(kernel, workspace, args, multiply_in_simd);
}

bool run_onednn_int8(const GemmKernel& kernel, GemmWorkspace& workspace, const GemmArgs& args) {
  return (args.weights ? multiply_weights : multiply_cached)(kernel, workspace, args, multiply_in_onednn);
}

bool run_simd_int16(const GemmKernel& kernel, GemmWorkspace& workspace, const GemmArgs& args) {
  if (args.masked) return false;
  const QuantCache* cache = args.b_cache;
  if (cache && cache->scheme() == QuantScheme::kInt16 && cache->rows() == args.live) {
    return multiply_cached(kernel, workspace, args, multiply_in_simd);
  }
  return args.b.type != Type::kInt8 && multiply_strips_in_int16(kernel, workspace, args);
}

bool run_stored_int8(const GemmKernel& kernel, GemmWorkspace& workspace, const GemmArgs& args) {
  // The next matrix is most likely as large as this one, and its scales are the first thing read.
  constexpr Index kScaleBytes = 1024;
  for (Index byte = 0; args.next && byte < kScaleBytes; byte += kCacheLine) {
    __builtin_prefetch(args.next + args.b.element_bytes() + byte);
  }
  const Index depth = round_up(args.a.width, 4);  // NEON takes b's rows four at a time
  QuantizedA a = QuantizedA::in(workspace.a, *kernel.scheme, args.a.count, args.a.count, depth);
  quantize_a(args.a, args.b, args.depth.begin, args.live, a);
  GemmArgs words = args;
  words.a = a.words;
  simd_integer_gemm(*kernel.scheme, kernel.fused, words, {&a});
  return true;
}

}  // namespace polyrope::kernels
