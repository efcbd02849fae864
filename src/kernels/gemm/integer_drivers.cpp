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

/// Up to this many rows, it does not pay to unpack a projection's weights.
constexpr Index kGemvRows = 16;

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

/// Takes b from its QuantCache or from the weights, quantizes a against it, and calls `multiply(words,
/// scales)`. Returns false instead if the integers are too coarse.
template <class Multiply>
bool multiply_shared(const GemmKernel& kernel, GemmWorkspace& workspace, const GemmArgs& args,
                     const Multiply& multiply) {
  if (args.weights && args.c.count <= kGemvRows) {
    quantized_gemv(args);
    return true;
  }
  if (!args.weights && !args.b_cache) return false;
  const QuantizedB b = args.weights ? unpack_weights(*args.weights, workspace.b)
                                    : args.b_cache->get(args.b, workspace.b, workspace.scratch);
  if (!args.weights && !b.usable()) return false;
  const QuantizedA a = quantized_a(kernel, workspace, args, b);
  if (!(a.error <= args.tolerance)) return false;

  GemmArgs words = in_words(args, a, b);
  words.next = args.next_cache ? args.next_cache->memory() : nullptr;
  std::optional<RowPrefetcher> prefetcher;
  if (args.weights) words.prefetcher = &prefetcher.emplace(block_after(*args.weights));
  const bool compensated = in_bytes(b.scheme) && b.role != Role::kValues;
  multiply(words, SumScales{&a, b.column_scales(), compensated ? b.compensations() : nullptr, b.columns()});
  return true;
}

bool multiply_shared_in_simd(const GemmKernel& kernel, GemmWorkspace& workspace, const GemmArgs& args) {
  return multiply_shared(kernel, workspace, args, [&](const GemmArgs& words, const SumScales& scales) {
    simd_integer_gemm(*kernel.scheme, kernel.vnni, words, scales);
  });
}

/// Quantizes b one microtile's width at a time, and uses each strip up while it is in the first-level cache.
bool multiply_strips_in_int16(const GemmKernel& kernel, GemmWorkspace& workspace, const GemmArgs& args) {
  const Span columns = widen(args.columns, kColumnGroup);
  const Index width =
      strip_width(columns.size(), (kernel.vnni && cpu_features().avx512 ? 4 : 1) * kColumnGroup);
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
    simd_integer_gemm(b.scheme, kernel.vnni, words, {&a, b.column_scales()});
  });
  return true;
}

}  // namespace

bool run_simd_int8(const GemmKernel& kernel, GemmWorkspace& workspace, const GemmArgs& args) {
  return multiply_shared_in_simd(kernel, workspace, args);
}

bool run_onednn_int8(const GemmKernel& kernel, GemmWorkspace& workspace, const GemmArgs& args) {
  return multiply_shared(kernel, workspace, args, [&](GemmArgs words, const SumScales& scales) {
    const bool at_once = onednn_reads_panels(Type::kInt8) && words.depth.size() == words.b.depth;
    words.a.count = round_up(args.a.count, kernel.padding.rows);
    for_each_piece({0, args.c.width}, at_once ? args.c.width : words.b.panel_width, [&](Span columns) {
      words.columns = moved(columns, args.columns.begin);
      words.c = {workspace.scratch.reserve<std::int32_t>(words.a.count * columns.size()), Type::kF32,
                 args.c.count, columns.size()};
      workspace.onednn.multiply_bytes(words);
      dequantize_sums(words.c, scales, words.columns.begin, args.c.columns(columns), args.accumulate);
    });
  });
}

bool run_simd_int16(const GemmKernel& kernel, GemmWorkspace& workspace, const GemmArgs& args) {
  if (args.masked) return false;
  const QuantCache* cache = args.b_cache;
  if (cache && cache->scheme() == QuantScheme::kInt16 && cache->rows() == args.live) {
    return multiply_shared_in_simd(kernel, workspace, args);
  }
  return args.b.type != Type::kInt8 && multiply_strips_in_int16(kernel, workspace, args);
}

bool run_stored_int8(const GemmKernel& kernel, GemmWorkspace& workspace, const GemmArgs& args) {
  // The next matrix is most likely as large as this one, and its scales are the first thing read.
  constexpr Index kScaleBytes = 1024;
  for (Index byte = 0; args.next && byte < kScaleBytes; byte += kCacheLine) {
    __builtin_prefetch(args.next + args.b.element_bytes() + byte);
  }
  QuantizedA a = QuantizedA::in(workspace.a, *kernel.scheme, args.a.count, args.a.count, args.a.width);
  quantize_a(args.a, args.b, args.depth.begin, args.live, a);
  GemmArgs words = args;
  words.a = a.words;
  simd_integer_gemm(*kernel.scheme, kernel.vnni, words, {&a});
  return true;
}

}  // namespace polyrope::kernels
