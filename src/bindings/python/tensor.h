// NumPy arrays, PyTorch tensors and other DLPack objects as views. All of it needs the GIL.
#pragma once

#include <nanobind/ndarray.h>

#include <cstdint>
#include <span>
#include <string_view>

#include "bindings/python/bindings.h"

namespace polyrope::python {

inline bool is_anything(PyObject* /*object*/) { return true; }

/// An argument that is checked as it is borrowed, so that a refusal can say what is wrong with it.
class Tensor : public nb::object {
  // NOLINTNEXTLINE(*-redundant-member-init)
  NB_OBJECT_DEFAULT(Tensor, object, "polyrope._types.Tensor", is_anything)
};

/// The same, where a result is of an argument's kind.
class SameTensor : public nb::object {
  // NOLINTNEXTLINE(*-redundant-member-init)
  NB_OBJECT_DEFAULT(SameTensor, object, "polyrope._types.SameTensor", is_anything)
};

/// A tensor's memory, kept alive for as long as this object. `name` is the argument's, for errors.
class Borrowed {
 public:
  enum Access { kRead, kWrite };

  Borrowed(nb::handle tensor, const char* name, Access access = kRead);

  /// A [token, head, channel] tensor. Write only to one that was borrowed with kWrite.
  View view() const;
  /// Block 0 of a [block, token, head, channel] tensor, and the distance to the next in elements.
  View first_block() const;
  Index block_stride() const { return size(0) > 1 ? array_.stride(0) : 0; }
  /// One sequence of a [batch, head, token, channel] tensor, or with `token_major` of [batch, token, head,
  /// channel].
  View sequence(Index index, bool token_major = false) const;
  /// A contiguous list of f32 or int64.
  template <class T>
  std::span<const T> list() const {
    require_list(nb::dtype<T>());
    return {static_cast<const T*>(array_.data()), array_.size()};
  }
  /// One row of a contiguous int32 [sequence, block] tensor.
  std::span<const std::int32_t> block_table(Index sequence, Index sequences) const;
  /// A contiguous f32 [token, head] tensor, with a number for each row of `of`.
  std::span<float> rows_of(Shape of) const;
  /// A contiguous boolean [query, key] tensor.
  std::span<const std::uint8_t> flags() const;
  Index size(int dimension) const { return static_cast<Index>(array_.shape(dimension)); }

 private:
  void import(nb::handle exporter, Access access);
  View view_of(int token_axis, int head_axis) const;
  void require_list(nb::dlpack::dtype dtype) const;
  void require_contiguous_matrix(std::string_view dimensions) const;

  const char* name_;
  nb::ndarray<> array_;
  nb::dlpack::dtype dtype_;
};

/// A new tensor of the same library and type as `tensor`, not yet filled.
nb::object empty_like(nb::handle tensor, const nb::tuple& sizes);

}  // namespace polyrope::python
