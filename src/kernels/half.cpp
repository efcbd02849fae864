#include <Eigen/Core>

#include "kernels/rows.h"

namespace polyrope::kernels {

float f16_to_f32(std::uint16_t bits) { return Eigen::numext::bit_cast<Eigen::half>(bits); }

std::uint16_t f32_to_f16(float value) { return Eigen::numext::bit_cast<std::uint16_t>(Eigen::half(value)); }

}  // namespace polyrope::kernels
