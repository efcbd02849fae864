// The one file that includes oneDNN, 2.6 or 3.x.
#include "kernels/gemm/onednn.h"

#include <omp.h>

#include <array>
#include <cassert>
#include <compare>
#include <map>
#include <oneapi/dnnl/dnnl.hpp>
#include <string>

namespace polyrope::kernels {
namespace {

using Descriptor = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;

struct MatmulShape {
  Type type;
  Index rows;
  Index depth;
  Index columns;
  Index panel_width;
  Index c_stride;
  bool accumulate;

  auto operator<=>(const MatmulShape&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
};

/// oneDNN fits a primitive to OpenMP's thread count, and would start a team of its own.
class SingleThread {
 public:
  SingleThread() { omp_set_num_threads(1); }
  SingleThread(const SingleThread&) = delete;
  SingleThread& operator=(const SingleThread&) = delete;
  ~SingleThread() { omp_set_num_threads(found_); }

 private:
  int found_ = omp_get_max_threads();
};

Tag packed_tag(const MatmulShape& shape) {
  constexpr std::array kF32Tags = {Tag::BA16a16b, Tag::BA16a32b, Tag::BA16a48b, Tag::BA16a64b};
  constexpr std::array kBf16Tags = {Tag::BA16a16b2a, Tag::BA16a32b2a, Tag::BA16a48b2a, Tag::BA16a64b2a};
  constexpr std::array kInt8Tags = {Tag::BA16a16b4a, Tag::BA16a32b4a, Tag::BA16a48b4a, Tag::BA16a64b4a};
  const auto& tags =
      shape.type == Type::kF32 ? kF32Tags : (shape.type == Type::kBf16 ? kBf16Tags : kInt8Tags);
  return tags.at(shape.panel_width / kColumnGroup - 1);
}

/// Returns an empty descriptor if oneDNN has no implementation. Without `packed`, b is a plain matrix: a
/// single f32 panel, or int8 column by column.
dnnl::matmul::primitive_desc describe(const dnnl::engine& engine, const MatmulShape& shape, bool packed) {
  using DataType = dnnl::memory::data_type;
  using Strides = dnnl::memory::dims;
  const bool bytes = shape.type == Type::kInt8;
  const DataType floats = shape.type == Type::kBf16 ? DataType::bf16 : DataType::f32;
  const DataType b_type = bytes ? DataType::s8 : floats;
  const Descriptor a({shape.rows, shape.depth}, bytes ? DataType::u8 : floats, Tag::ab);
  const Strides plain = bytes ? Strides{1, shape.depth} : Strides{shape.panel_width, 1};
  const Descriptor b = packed ? Descriptor({shape.depth, shape.columns}, b_type, packed_tag(shape))
                              : Descriptor({shape.depth, shape.columns}, b_type, plain);
  const Descriptor c({shape.rows, shape.columns}, bytes ? DataType::s32 : DataType::f32,
                     Strides{shape.c_stride, 1});

  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  if (shape.accumulate) {
    dnnl::post_ops sum;
    sum.append_sum();
    attributes.set_post_ops(sum);
  }
#if DNNL_VERSION_MAJOR >= 3
  return {engine, a, b, c, attributes, /*allow_empty=*/true};
#else
  return {dnnl::matmul::desc(a, b, c), attributes, engine, /*allow_empty=*/true};
#endif
}

/// A primitive with its arguments, which each call only points at new memory.
class Matmul {
 public:
  Matmul(const dnnl::engine& engine, const dnnl::matmul::primitive_desc& description)
      : primitive_(description),
        name_(description.impl_info_str()),
        a_(description.src_desc(), engine, DNNL_MEMORY_NONE),
        b_(description.weights_desc(), engine, DNNL_MEMORY_NONE),
        c_(description.dst_desc(), engine, DNNL_MEMORY_NONE),
        scratch_(description.scratchpad_desc(), engine) {}

  std::string_view run(const dnnl::stream& stream, const void* a, void* b, void* c) {
    a_.set_data_handle(const_cast<void*>(a));
    b_.set_data_handle(b);
    c_.set_data_handle(c);
    // The C entry point takes an array, where the C++ one would build a map.
    const std::array<dnnl_exec_arg_t, 4> arguments = {{{DNNL_ARG_SRC, a_.get()},
                                                       {DNNL_ARG_WEIGHTS, b_.get()},
                                                       {DNNL_ARG_DST, c_.get()},
                                                       {DNNL_ARG_SCRATCHPAD, scratch_.get()}}};
    dnnl::error::wrap_c_api(
        dnnl_primitive_execute(primitive_.get(), stream.get(), arguments.size(), arguments.data()),
        "oneDNN could not run a matmul");
    return name_;
  }

 private:
  dnnl::matmul primitive_;
  std::string name_;
  dnnl::memory a_;
  dnnl::memory b_;
  dnnl::memory c_;
  dnnl::memory scratch_;
};

bool probe_packed_matmul(Type type) {
  const SingleThread single;
  const MatmulShape tile{
      .type = type, .rows = 64, .depth = 64, .columns = 128, .panel_width = 64, .c_stride = 128};
  const auto description = describe(dnnl::engine(dnnl::engine::kind::cpu, 0), tile, true);
  // Without AVX-512, 3.x has such kernels too, but for other panel widths than ours.
  const std::string_view name = description ? description.impl_info_str() : "";
  return name.starts_with("brg") && !name.contains("avx2");
}

bool allows(dnnl::cpu_isa isa) {
  const auto wanted = static_cast<unsigned>(isa);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & wanted) == wanted;
}

}  // namespace

bool onednn_allows_vnni() {
  static const bool vnni = allows(dnnl::cpu_isa::avx512_core_vnni);
  return vnni;
}

bool onednn_allows_avx_vnni() {
  return allows(dnnl::cpu_isa::avx2_vnni) && !allows(dnnl::cpu_isa::avx512_core);
}

bool onednn_allows_amx() {
  static const bool amx = allows(dnnl::cpu_isa::avx512_core_amx);
  return amx;
}

bool onednn_reads_panels(Type type) {
  static const bool f32 = probe_packed_matmul(Type::kF32);
  static const bool bf16 = f32 && probe_packed_matmul(Type::kBf16);
  // Without VNNI, 3.x still has a packed int8 kernel, but its sums saturate.
  static const bool int8 = f32 && onednn_allows_vnni() && probe_packed_matmul(Type::kInt8);
  return type == Type::kF32 ? f32 : (type == Type::kBf16 ? bf16 : int8);
}

struct OneDnn::Primitives {
  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream{engine};
  std::map<MatmulShape, Matmul> by_shape;
  Buffer transposed;
  std::string_view last_implementation;

  void run(const MatmulShape& shape, const void* a, void* b, void* c) {
    const SingleThread single;
    auto found = by_shape.find(shape);
    if (found == by_shape.end()) {
      found =
          by_shape.try_emplace(shape, engine, describe(engine, shape, onednn_reads_panels(shape.type))).first;
    }
    last_implementation = found->second.run(stream, a, b, c);
  }
};

OneDnn::OneDnn() = default;
OneDnn::OneDnn(OneDnn&&) noexcept = default;
OneDnn& OneDnn::operator=(OneDnn&&) noexcept = default;
OneDnn::~OneDnn() = default;

OneDnn::Primitives& OneDnn::primitives() {
  if (!primitives_) primitives_ = std::make_unique<Primitives>();
  return *primitives_;
}

void OneDnn::multiply(const GemmArgs& args) {
  const Panels& b = args.b;
  assert(b.has_zero_padding());
  for_each_piece(
      {0, args.c.width}, onednn_reads_panels(b.type) ? args.c.width : b.panel_width, [&](Span columns) {
        primitives().run(
            {b.type, args.a.count, b.depth, columns.size(), b.panel_width, args.c.stride, args.accumulate},
            args.a.data, b.element(0, args.columns.begin + columns.begin), args.c.at(0, columns.begin));
      });
}

void OneDnn::multiply_bytes(const GemmArgs& words) {
  assert(words.b.has_zero_padding());
  const Index depth = words.depth.size(), columns = words.columns.size();
  std::byte* b = words.b.element(words.depth.begin, words.columns.begin);
  if (!onednn_reads_panels(Type::kInt8)) {
    std::byte* by_column = primitives().transposed.reserve(4 * depth * columns);
    transpose_words(b, words.b.panel_width, depth, columns, by_column, depth);
    b = by_column;
  }
  primitives().run({Type::kInt8, words.a.count, 4 * depth, columns, words.b.panel_width, words.c.stride},
                   words.a.data, b, words.c.data);
}

std::string_view OneDnn::implementation() const {
  return primitives_ ? primitives_->last_implementation : "";
}

}  // namespace polyrope::kernels
