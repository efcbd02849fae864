#include "bindings/python/tensor.h"

#include <string>

#include "base/require.h"

namespace polyrope::python {
namespace {

using Code = nb::dlpack::dtype_code;

constexpr nb::dlpack::dtype dtype_of(Code code, std::uint8_t bits) {
  return {static_cast<std::uint8_t>(code), bits, 1};
}

std::string dtype_name(nb::dlpack::dtype dtype) {
  constexpr std::string_view kKinds[] = {"int", "uint", "float", "opaque", "bfloat", "complex"};
  if (dtype == nb::dtype<bool>()) return "bool";
  return fmt::format("{}{}", dtype.code < std::size(kKinds) ? kKinds[dtype.code] : "float", dtype.bits);
}

/// The torch module if `tensor` is one of its own, else None. This never imports it.
nb::object torch_of(nb::handle tensor) {
  const nb::handle torch = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
  if (!torch.is_valid() || !nb::hasattr(tensor, "is_cpu")) return nb::none();
  return nb::isinstance(tensor, torch.attr("Tensor")) ? nb::borrow(torch) : nb::none();
}

/// Tensor.__dlpack__ is written in Python and takes 3 microseconds, so this makes its checks and goes on to
/// the capsule.
nb::object capsule_of(nb::handle torch, nb::handle tensor, const char* name, Borrowed::Access access) {
  const auto is_true = [](const nb::object& flag) { return flag.is(Py_True); };
  if (!is_true(tensor.attr("is_cpu"))) {
    const nb::object device = tensor.attr("device");
    fail("{} is on the device {}, but must be on the CPU", name, nb::str(nb::handle(device)).c_str());
  }
  require(!is_true(tensor.attr("requires_grad")) || !is_true(torch.attr("is_grad_enabled")()),
          "{} requires gradients, which only polyrope.torch computes: use that, or torch.no_grad()", name);
  require(!is_true(tensor.attr("is_neg")()), "{} is negated lazily: call resolve_neg() on it", name);
  // Autograd may have saved the tensor, and must learn that it changes.
  if (access == Borrowed::kWrite) torch.attr("autograd").attr("graph").attr("increment_version")(tensor);
  try {
    return torch.attr("to_dlpack")(tensor);
  } catch (const nb::python_error& error) {  // sparse, nested, quantised, ...
    fail("{} cannot be borrowed, as only a plain strided tensor can: {}", name,
         nb::str(error.value()).c_str());
  }
}

/// NumPy's bf16 comes from ml_dtypes, and has no DLPack export.
bool is_numpy_bf16(nb::handle tensor) {
  const nb::object dtype = nb::getattr(tensor, "dtype", nb::none());
  const nb::object scalar = nb::getattr(dtype, "type", nb::none());
  return scalar.is_type() &&
         std::string_view(reinterpret_cast<PyTypeObject*>(scalar.ptr())->tp_name).ends_with("bfloat16");
}

}  // namespace

Borrowed::Borrowed(nb::handle tensor, const char* name, Access access) : name_(name) {
  if (const nb::object torch = torch_of(tensor); !torch.is_none()) {
    import(capsule_of(torch, tensor, name, access), access);
  } else if (is_numpy_bf16(tensor)) {
    import(tensor.attr("view")("uint16"), access);
    dtype_ = dtype_of(Code::Bfloat, 16);
  } else {
    import(tensor, access);
  }
}

void Borrowed::import(nb::handle exporter, Access access) {
  if (access == kRead || !nb::try_cast(exporter, array_, false)) {
    nb::ndarray<nb::ro> readable;
    if (!nb::try_cast(exporter, readable, false)) {
      fail("{} (a {}) must be a NumPy array or a PyTorch tensor of numbers, in this machine's byte order",
           name_, nb::inst_name(exporter).c_str());
    }
    require(access == kRead, "{} is read-only, but must be writable", name_);
    array_ = nb::ndarray<>(readable);
  }
  dtype_ = array_.dtype();
  require(array_.device_type() == nb::device::cpu::value, "{} must be in the CPU's memory", name_);
  require(reinterpret_cast<std::uintptr_t>(array_.data()) % array_.itemsize() == 0,
          "{} must start at a multiple of its elements' {} bytes: copy it", name_, array_.itemsize());
}

View Borrowed::view() const {
  require(array_.ndim() == 3, "{} has {} dimensions, but needs 3: [token, head, channel]", name_,
          array_.ndim());
  return view_of(0, 1);
}

View Borrowed::first_block() const {
  require(array_.ndim() == 4, "{} has {} dimensions, but needs 4: [block, token, head, channel]", name_,
          array_.ndim());
  require(size(0) <= 1 || block_stride() > 0, "the blocks of {} are {} elements apart: copy it", name_,
          block_stride());
  return view_of(1, 2);
}

View Borrowed::sequence(Index index, bool token_major) const {
  require(array_.ndim() == 4, "{} has {} dimensions, but needs 4: [batch, head, token, channel]", name_,
          array_.ndim());
  const View first = token_major ? view_of(1, 2) : view_of(2, 1);
  return {static_cast<std::byte*>(first.data()) + index * block_stride() * size_of(first.type()),
          first.type(), first.shape(), first.strides()};
}

View Borrowed::view_of(int token_axis, int head_axis) const {
  const int channel_axis = static_cast<int>(array_.ndim()) - 1;
  const bool bf16 = dtype_ == dtype_of(Code::Bfloat, 16);
  const bool f16 = dtype_ == dtype_of(Code::Float, 16);
  if (!bf16 && !f16 && dtype_ != nb::dtype<float>()) {
    fail("{} is {}, but must be float32, bfloat16 or float16", name_, dtype_name(dtype_));
  }
  const Shape shape{size(token_axis), size(head_axis), size(channel_axis)};
  const Type type = bf16 ? Type::kBf16 : f16 ? Type::kF16 : Type::kF32;
  if (array_.size() == 0) return {array_.data(), type, shape};

  // Along a size of 1, libraries put any stride.
  const Strides packed = Strides::token_major(shape);
  const auto stride = [&](int axis, Index usual) { return size(axis) > 1 ? array_.stride(axis) : usual; };
  const Strides strides{stride(token_axis, packed.token), stride(head_axis, packed.head)};
  require(stride(channel_axis, 1) == 1 && strides.token >= 0 && strides.head >= 0,
          "{} has the strides [{}, {}, {}], but needs adjacent channels and no negative stride: copy it",
          name_, strides.token, strides.head, stride(channel_axis, 1));
  return {array_.data(), type, shape, strides};
}

void Borrowed::require_list(nb::dlpack::dtype dtype) const {
  require(array_.ndim() == 1 && (size(0) <= 1 || array_.stride(0) == 1),
          "{} must be contiguous, with one dimension", name_);
  if (dtype_ != dtype) fail("{} is {}, but must be {}", name_, dtype_name(dtype_), dtype_name(dtype));
}

std::span<const std::int32_t> Borrowed::block_table(Index sequence, Index sequences) const {
  require_contiguous_matrix("[sequence, block]");
  if (dtype_ != nb::dtype<std::int32_t>()) fail("{} is {}, but must be int32", name_, dtype_name(dtype_));
  require(size(0) == sequences, "{} has {} rows, but needs one for each of {} sequences", name_, size(0),
          sequences);
  return {static_cast<const std::int32_t*>(array_.data()) + sequence * size(1), array_.shape(1)};
}

void Borrowed::require_contiguous_matrix(std::string_view dimensions) const {
  require(array_.ndim() == 2, "{} has {} dimensions, but needs 2: {}", name_, array_.ndim(), dimensions);
  require(array_.size() == 0 ||
              ((size(0) == 1 || array_.stride(0) == size(1)) && (size(1) == 1 || array_.stride(1) == 1)),
          "{} has the strides [{}, {}], but must be contiguous", name_, array_.stride(0), array_.stride(1));
}

std::span<float> Borrowed::rows_of(Shape of) const {
  require_contiguous_matrix("[token, head]");
  if (dtype_ != nb::dtype<float>()) fail("{} is {}, but must be float32", name_, dtype_name(dtype_));
  require(size(0) == of.tokens && size(1) == of.heads, "{} has the shape [{}, {}], but must be [{}, {}]",
          name_, size(0), size(1), of.tokens, of.heads);
  return {static_cast<float*>(array_.data()), array_.size()};
}

std::span<const std::uint8_t> Borrowed::flags() const {
  require_contiguous_matrix("[query, key]");
  if (dtype_ != nb::dtype<bool>()) fail("{} is {}, but must be bool", name_, dtype_name(dtype_));
  return {static_cast<const std::uint8_t*>(array_.data()), array_.size()};
}

nb::object empty_like(nb::handle tensor, const nb::tuple& sizes) {
  if (!torch_of(tensor).is_none()) return tensor.attr("new_empty")(sizes);
  return nb::module_::import_("numpy").attr("empty")(sizes, tensor.attr("dtype"));
}

}  // namespace polyrope::python
