#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/buffer.h"
#include "kernels/code_slot.h"
#include "kernels/coded_rows.h"
#include "kernels/onednn.h"
#include "kernels/product.h"

namespace polyrope::kernels {

/// How the products of one tile run.
struct Method {
  static constexpr Index kLargestGranule = kChunk;

  /// What was asked for.
  Type precision = Type::kF32;
  /// Whether products that are not coded run in oneDNN, or in Highway.
  bool onednn = false;
  /// The integers that both sides become first, if that is faster.
  std::optional<Coding> coding;
  /// What the left-hand side must be made of.
  Type type = Type::kF32;
  Index rows = 0;
  /// oneDNN is given a few fixed shapes, so that nothing is compiled per length. Spare rows are ignored.
  Index padded_rows = rows;
  /// A part of a block begins and ends on a multiple of this.
  Index granule = kColumnGroup;

  /// The part of a block that a product has to cover, to cover these lanes.
  Span widened(Span lanes) const {
    return {round_down(lanes.begin, coding && in_bytes(*coding) ? kChunk : granule),
            round_up(lanes.end, granule)};
  }
  /// Dense scratch for one side or the result of a product.
  Rows matrix(Buffer& buffer, Type of, Index width) const {
    return {buffer.reserve(padded_rows * width * size_of(of)), of, rows, width};
  }
  /// A dense f32 matrix as a left-hand side: itself, or a narrower copy.
  ConstRows operand(ConstRows floats, Buffer& narrow) const;
  /// Its codes, if they are the same against any b.
  std::optional<CodedRows> codes_of(ConstRows floats, Buffer& memory) const;
};

/// The type to pack for products of this precision and depth: bf16 only if this CPU multiplies it. int8 is
/// coded from f32, so that a large mean is out before anything is rounded.
Type packed_type(Type precision, Index depth);

/// Runs one thread's products.
class Multiplier {
 public:
  /// With `always_onednn`, even where Highway is faster.
  explicit Multiplier(bool always_onednn) : always_onednn_(always_onednn) {}

  bool uses_onednn() const { return always_onednn_ || has_packed_matmul(Type::kF32); }
  /// The fastest that is at least as precise as asked, for left-hand sides of `rows` by `depth`. With
  /// `shares_codes`, other products pay for b's codes, so even a few rows use them.
  Method method_for(Index rows, Index depth, Type precision, bool shares_codes = false) const;
  /// The method in Highway, which suits any count of rows and columns, if that is about as fast; or else
  /// unchanged.
  Method in_lanes(Method method) const;
  /// int8 needs the product to have a slot, and gives way to a finer type without one or past the product's
  /// tolerance.
  void multiply(const Method& method, const Product& product);

  /// What ran since forget(): int8 if any product did, or else the last that was not Highway's f32.
  std::string implementation() const;
  /// Among threads, the one with the highest has the most to tell.
  int rank() const {
    return ran_.type == "int8" ? 2 : static_cast<int>(!ran_.library.empty() || !ran_.type.empty());
  }
  void forget() { ran_ = {}; }
  Index scratch_bytes() const { return staged_.bytes() + left_.bytes() + scratch_.bytes(); }

 private:
  struct Ran {
    /// Empty: Highway.
    std::string_view library;
    /// The integers, if any.
    std::string_view type;
  };

  std::optional<Coding> coding_for(Type precision) const;
  void note(Ran ran);
  CodedRows coded_left(const Product& product, const Codes& b, Index padded_rows);
  bool multiply_slot(const Method& method, const Product& product);
  void multiply_finely(const Method& method, const Product& product);
  void multiply_in_onednn(const Method& method, Product product);
  bool multiply_in_int16(const Product& product);
  void multiply_stored(Product product);
  Product staged(Type type, Product product);

  bool always_onednn_;
  OneDnn onednn_;
  /// b and a in another form, and what is needed on the way.
  Buffer staged_, left_, scratch_;
  Ran ran_;
};

}  // namespace polyrope::kernels
