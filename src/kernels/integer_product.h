#pragma once

#include "kernels/coded_rows.h"
#include "kernels/product.h"

namespace polyrope::kernels {

/// What turns the integer sums of a product into its result.
struct SumScales {
  const CodedRows* a = nullptr;
  /// By column of b. Null: all ones, or all zeros.
  const float* steps = nullptr;
  const std::int32_t* starts = nullptr;
  /// From one chunk's starts to the next's.
  Index starts_stride = 0;
};

/// The product in Highway. Its a and b are words of codes, and its depths count words; but kStoredInt8 takes
/// b as it is.
void multiply_integers(Coding coding, const Product& product, const SumScales& scales);

/// Turns oneDNN's int32 sums for b's columns from `first` on into c, or adds them to it.
void scale_sums(ConstRows sums, const SumScales& scales, Index first, Rows c, bool accumulate);

}  // namespace polyrope::kernels
