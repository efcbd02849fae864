// The inner loops of key centring: see attention/key_centre.h. All rows are f32.
#pragma once

#include "kernels/rows.h"

namespace polyrope::kernels {

/// For each column of at least four rows, leaves out the largest and the smallest element, and writes the
/// middle of the others' range to `centre`; but 0 unless that is further from 0 than `least_ratio` times the
/// range. An element that is not finite counts as 0. Returns whether any column has a centre.
bool find_column_centres(ConstRows rows, float least_ratio, float* centre);

/// 0 if no element is finite.
float largest_finite_magnitude(ConstRows rows);

/// Writes the dot product of each row with `vector`, times the row's factor, to `dots`, which has room for a
/// whole number of column groups.
void dot_rows(ConstRows rows, const float* vector, RowFactors factors, float* dots);

}  // namespace polyrope::kernels
