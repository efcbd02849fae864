// The one file that includes oneDNN, 2.6 or 3.x.
#include "kernels/onednn.h"

#include <omp.h>

#include <array>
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

Descriptor packed_descriptor(const MatmulShape& shape, dnnl::memory::data_type type) {
  constexpr std::array kF32Tags = {Tag::BA16a16b, Tag::BA16a32b, Tag::BA16a48b, Tag::BA16a64b};
  constexpr std::array kBf16Tags = {Tag::BA16a16b2a, Tag::BA16a32b2a, Tag::BA16a48b2a, Tag::BA16a64b2a};
  const auto& tags = shape.type == Type::kBf16 ? kBf16Tags : kF32Tags;
  return {{shape.depth, shape.columns}, type, tags.at(shape.panel_width / kColumnGroup - 1)};
}

/// Returns an empty descriptor if oneDNN has no implementation. Without `packed`, b is a single f32 panel,
/// which is a plain matrix.
dnnl::matmul::primitive_desc describe(const dnnl::engine& engine, const MatmulShape& shape, bool packed) {
  using DataType = dnnl::memory::data_type;
  using Strides = dnnl::memory::dims;
  const DataType type = shape.type == Type::kBf16 ? DataType::bf16 : DataType::f32;
  const Descriptor a({shape.rows, shape.depth}, type, Tag::ab);
  const Descriptor b = packed ? packed_descriptor(shape, type)
                              : Descriptor({shape.depth, shape.columns}, type, Strides{shape.panel_width, 1});
  const Descriptor c({shape.rows, shape.columns}, DataType::f32, Strides{shape.c_stride, 1});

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
        name_(std::string("oneDNN ") + description.impl_info_str()),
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
  return name.starts_with("brg") && name.find("avx2") == std::string_view::npos;
}

}  // namespace

bool has_packed_matmul(Type type) {
  static const bool f32 = probe_packed_matmul(Type::kF32);
  static const bool bf16 = f32 && probe_packed_matmul(Type::kBf16);
  return type == Type::kBf16 ? bf16 : f32;
}

struct OneDnn::Primitives {
  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream{engine};
  std::map<MatmulShape, Matmul> by_shape;
};

OneDnn::OneDnn() = default;
OneDnn::OneDnn(OneDnn&&) noexcept = default;
OneDnn& OneDnn::operator=(OneDnn&&) noexcept = default;
OneDnn::~OneDnn() = default;

std::string_view OneDnn::multiply(const Product& product) {
  const SingleThread single;
  if (!primitives_) primitives_ = std::make_unique<Primitives>();
  const Panels& b = product.b;
  const bool packed = has_packed_matmul(b.type);

  std::string_view name;
  for_each_piece({0, product.c.width}, packed ? product.c.width : b.panel_width, [&](Span columns) {
    const MatmulShape shape{b.type,        product.a.count,  b.depth,           columns.size(),
                            b.panel_width, product.c.stride, product.accumulate};
    auto found = primitives_->by_shape.find(shape);
    if (found == primitives_->by_shape.end()) {
      const dnnl::engine& engine = primitives_->engine;
      found = primitives_->by_shape.try_emplace(shape, engine, describe(engine, shape, packed)).first;
    }
    name = found->second.run(primitives_->stream, product.a.data,
                             b.element(0, product.columns.begin + columns.begin),
                             product.c.at(0, columns.begin));
  });
  return name;
}

}  // namespace polyrope::kernels
