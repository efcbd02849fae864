#include "tools/polyrope/evidence.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numeric>

#include "tools/common/tensor_files.h"

namespace polyrope::cli {
namespace {

/// The largest relative error of one rounding.
constexpr double roundoff(Type type) {
  if (type == Type::kBf16) return 0x1p-8;
  return type == Type::kF16 ? 0x1p-11 : 0x1p-24;
}

double rounded(double value, Type type) {
  const auto single = static_cast<float>(value);
  return type == Type::kBf16 ? static_cast<float>(Bf16(single)) : static_cast<float>(F16(single));
}

Type narrowest_type(const TokenMatrix<>& values) {
  for (const Type type : {Type::kBf16, Type::kF16}) {
    const auto fits = [type](float value) { return rounded(value, type) == value; };
    if (std::all_of(values.data(), values.data() + values.size(), fits)) return type;
  }
  return Type::kF32;
}

/// A number that is known to within `slack`.
struct Estimate {
  double value = 0;
  double slack = 0;

  /// Rounding usually makes the value exact, but near a tie it may go to either neighbour.
  Estimate rounded_if(bool condition, Type type) const {
    if (!condition) return *this;
    const double low = rounded(value - slack, type), high = rounded(value + slack, type);
    return {(low + high) / 2, (high - low) / 2};
  }
};

/// What an engine multiplies one pair by, as a complex number.
struct Phasor {
  std::complex<double> value;
  double slack = 0;
};

/// The relative error of an angle formed in f32. Slow pairs come from a power with a large exponent or from a
/// long chain of products, and so are less exact.
double f32_angle_error(double frequency) {
  return frequency == 0 ? 0 : roundoff(Type::kF32) * (4 + 8 * std::abs(std::log(std::abs(frequency))));
}

/// An engine's phasors, one token at a time.
class Phasors {
 public:
  Phasors(const RotaryTable& table, const Rounding& rounding) : table_(table), rounding_(rounding) {
    for (const double frequency : table.frequencies.reshaped()) {
      frequencies_.push_back(Estimate{frequency, std::abs(frequency) * f32_angle_error(frequency)}.rounded_if(
          rounding.frequencies, rounding.type));
    }
  }

  /// `allowance` caps the error, in radians, that is put down to f32.
  Phasor at(const Eigen::RowVectorXd& position, Index column, double allowance) const {
    Estimate angle;
    for (Index axis = 0; axis < table_.axes(); ++axis) {
      const Estimate frequency = frequencies_[column * table_.axes() + axis];
      if (frequency.value == 0) continue;
      const double place = Estimate{position[axis]}.rounded_if(rounding_.positions, rounding_.type).value;
      angle.value += place * frequency.value;
      angle.slack += std::abs(place) * (frequency.slack + roundoff(Type::kF32) * std::abs(frequency.value));
    }
    if (!rounding_.frequencies && !rounding_.angles) angle.slack = std::min(angle.slack, allowance);
    angle = angle.rounded_if(rounding_.angles, rounding_.type);

    const std::complex<double> exact = std::polar(table_.gain, angle.value);
    const double slack = table_.gain * (angle.slack + 2 * roundoff(Type::kF32));
    if (!rounding_.cos_sin) return {exact, slack};
    const Estimate cos = Estimate{exact.real(), slack}.rounded_if(true, rounding_.type);
    const Estimate sin = Estimate{exact.imag(), slack}.rounded_if(true, rounding_.type);
    return {{cos.value, sin.value}, cos.slack + sin.slack};
  }

 private:
  const RotaryTable& table_;
  Rounding rounding_;
  std::vector<Estimate> frequencies_;
};

std::vector<Index> indices_where(const std::vector<bool>& flags, bool wanted = true) {
  std::vector<Index> indices;
  for (Index i = 0; i < std::ssize(flags); ++i) {
    if (flags[i] == wanted) indices.push_back(i);
  }
  return indices;
}

std::vector<Index> unpaired_channels(const RotaryTable& table) {
  std::vector<bool> paired(table.head_dim);
  for (const ChannelPair pair : table.pairs) paired[pair.first] = paired[pair.second] = true;
  return indices_where(paired, false);
}

}  // namespace

template <class Visit>
void Evidence::compare(const Engine& engine, const RotaryTable& table, const Visit& visit) const {
  const Index pairs = std::ssize(table.pairs), heads = before_.cols() / table.head_dim;
  const std::vector<Index> unpaired = unpaired_channels(table);
  const Phasors phasors(table, engine.rounding);
  for (const Index token : tokens_) {
    const Eigen::RowVectorXd position = engine.position(positions_, token);
    const float *before = before_.row(token).data(), *after = after_.row(token).data();
    for (Index column = 0; column < table.frequencies.cols(); ++column) {
      const Phasor strict = phasors.at(position, column, kHarmlessAngleError);
      const Phasor lenient = strict.slack < kHarmlessAngleError * table.gain && !engine.rounding.cos_sin
                                 ? strict
                                 : phasors.at(position, column, HUGE_VAL);
      const Index sharing = heads / table.heads(), first_head = column / pairs * sharing;
      const ChannelPair pair = table.pairs[column % pairs];
      for (Index head = first_head; head < first_head + sharing; ++head) {
        const Index first = head * table.head_dim + pair.first, second = head * table.head_dim + pair.second;
        const std::complex<double> x(before[first], before[second]), y(after[first], after[second]);
        const double length = std::sqrt(std::norm(x));
        const auto explains = [&](const Phasor& phasor) {
          const double bound = length * (tolerance_ * table.gain + phasor.slack) + floor_;
          return std::norm(y - x * phasor.value) <= bound * bound;
        };
        const Fit fit = explains(strict)    ? Fit::kWithinRounding
                        : explains(lenient) ? Fit::kWithF32Angles
                                            : Fit::kNone;
        if (!visit(token, head, std::optional(column % pairs), std::norm(y - x * strict.value), fit)) return;
      }
    }
    for (Index head = 0; head < heads; ++head) {
      for (const Index channel : unpaired) {
        const double x = before[head * table.head_dim + channel], y = after[head * table.head_dim + channel];
        const Fit fit =
            std::abs(y - x) <= tolerance_ * std::abs(x) + floor_ ? Fit::kWithinRounding : Fit::kNone;
        if (!visit(token, head, std::optional<Index>(), (y - x) * (y - x), fit)) return;
      }
    }
  }
}

Evidence::Evidence(ConstView before, ConstView after, const Coordinates& positions, const Engine& model)
    : before_(as_floats(before)),
      after_(as_floats(after)),
      positions_(positions),
      precision_(narrowest_type(after_)),
      // An engine rounds its cosines and sines, its products and their sums. Its input may have been rounded
      // only to be saved.
      tolerance_(4 * roundoff(precision_) + roundoff(before.type())),
      floor_(precision_ == Type::kF16 || before.type() == Type::kF16 ? 0x1p-22 : 0x1p-124),
      tokens_(before.tokens()) {
  const RotaryTable table = model.rotary.table(model.scaling, model.lengths);
  std::iota(tokens_.begin(), tokens_.end(), 0);
  std::vector<double> errors(tokens_.size());
  compare(model, table, [&](Index token, Index, std::optional<Index>, double error, Fit fit) {
    if (fit != Fit::kWithinRounding) errors[token] += error;
    return true;
  });
  std::reverse(tokens_.begin(), tokens_.end());  // among equals, late tokens have the largest angles
  std::stable_sort(tokens_.begin(), tokens_.end(), [&](Index a, Index b) { return errors[a] > errors[b]; });

  const auto rotated = [&](const TokenMatrix<>& x) {
    const auto heads = TokenMatrix<>::Map(x.data(), x.size() / table.head_dim, table.head_dim);
    return heads.middleCols(model.rotary.first_channel, 2 * model.rotary.pairs()).cast<double>().norm();
  };
  if (const double length = rotated(before_); length > 0) gain_ = rotated(after_) / length;
}

Fit Evidence::fit(const Engine& engine) const {
  const std::optional<RotaryTable> table = engine.table();
  if (!table || before_.cols() / table->head_dim % table->heads() != 0) return Fit::kNone;
  Fit worst = Fit::kWithinRounding;
  compare(engine, *table, [&](Index, Index, std::optional<Index>, double, Fit fit) {
    worst = std::max(worst, fit);
    return worst != Fit::kNone;
  });
  return worst;
}

Departure Evidence::departure(const Engine& engine, Fit limit) const {
  const RotaryTable table = engine.table().value();
  std::vector<bool> tokens(tokens_.size()), heads(before_.cols() / table.head_dim), pairs(table.pairs.size());
  Departure departure;
  double total = 0;
  compare(engine, table, [&](Index token, Index head, std::optional<Index> pair, double error, Fit fit) {
    total += error;
    if (fit <= limit) return true;
    tokens[token] = heads[head] = true;
    if (pair) pairs[*pair] = true;
    departure.other_channels |= !pair;
    return true;
  });
  const double length = std::max(after_.cast<double>().norm(), before_.cast<double>().norm());
  departure.relative_error = length > 0 ? std::sqrt(total) / length : 0;
  departure.tokens = indices_where(tokens);
  departure.heads = indices_where(heads);
  departure.pairs = indices_where(pairs);
  return departure;
}

}  // namespace polyrope::cli
