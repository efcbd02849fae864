// Matrices as small integers, which multiply faster than floats.
#pragma once

#include <cmath>

#include "kernels/panels.h"

namespace polyrope::kernels {

/// Whether this CPU has the instructions for all that follows: x86 from AVX2 on.
bool has_integer_lanes();
/// Whether its vectors also multiply and add them in one instruction.
bool has_vnni_lanes();

enum class Coding {
  /// Stands in for bf16 in Highway. Each row of a and column of b is scaled to a length of 2^15,
  /// so that no sum overflows. For 256 elements of like size, that loses a tenth of what bf16 would.
  kInt16,
  /// a as in kInt16, against panels that are stored in int8.
  kStoredInt8,
  /// For CPUs without VNNI, which sum bytes' products in 16 bits. b has 7 bits, so that no pair saturates,
  /// and both sides' lengths are bounded in each half of each chunk, so that no sum overflows.
  kInt8,
  /// VNNI sums in 32 bits, so both sides use all of theirs.
  kVnniInt8,
  /// The same in oneDNN's panels. Without VNNI its pairs can saturate too, so b has 7 bits there.
  kOneDnnInt8,
};

constexpr bool in_bytes(Coding coding) { return coding != Coding::kInt16 && coding != Coding::kStoredInt8; }

/// The rows of b that kInt8 sums in 16 bits. Rows 4i and 4i + 1 are one half of them.
inline constexpr Index kChunk = 64;

/// What b holds, which decides how its few bits are spent.
enum class Role {
  /// Or any other matrix. In int8, a row is a channel: its mean is taken out, and half of an outlier's
  /// size, in the logarithm, moves to a.
  kKeys,
  /// A row is a token, and a holds weights. A sink has a heavy weight and a small value, and must not drown
  /// the rest: int8 moves each row's size to a, and int16 declines such a block.
  kValues,
};

/// The most that one element may be, and the length of all that are summed together, in codes.
struct CodeLimits {
  float element;
  float length;
};

/// b[i][j] = middles[i] + scales[i] x steps[j] x code[i][j]. kInt16 has steps alone. It borrows memory.
struct Codes {
  /// The worst column's, for a product's error. The step is NaN if the codes cannot stand for b.
  struct Coarseness {
    float step;
    float squares;
  };

  Coding coding = Coding::kInt16;
  Role role = Role::kKeys;
  /// A word holds the codes of consecutive rows. For kOneDnnInt8, this is oneDNN's BA16a64b4a or its kin.
  Panels words;

  /// Not yet given memory.
  static Codes layout(Coding coding, Role role, Index depth, Index width);
  Codes at(std::byte* memory) const { return {coding, role, words.at(memory)}; }

  Index rows_per_word() const { return coding == Coding::kInt16 ? 2 : 4; }
  Index chunks() const { return divide_up(words.depth * rows_per_word(), kChunk); }
  Index columns() const { return round_up(words.width, kColumnGroup); }

  float* steps() const { return reinterpret_cast<float*>(words.data + words.bytes()); }
  float* scales() const { return steps() + columns(); }
  float* middles() const { return scales() + chunks() * kChunk; }
  /// Against keys, a's codes are raised by 128 to be unsigned. Sums that begin here take that out again: a
  /// word for each chunk and column in kInt8, and otherwise for each column.
  std::int32_t* starts() const { return reinterpret_cast<std::int32_t*>(middles() + chunks() * kChunk); }
  Coarseness& coarseness() const { return *reinterpret_cast<Coarseness*>(starts() + chunks() * columns()); }
  bool usable() const { return !std::isnan(coarseness().step); }
  Index bytes() const {
    return words.bytes() + 4 * (columns() + chunks() * (2 * kChunk + columns())) + kCacheLine;
  }
};

/// Codes that part of b, whose first column goes to the column `first` of `to`. Both begin their column
/// groups together. Codes outside the part may be anything.
void encode(const Panels& b, Span rows, Span columns, const Codes& to, Index first, Buffer& scratch);

}  // namespace polyrope::kernels
