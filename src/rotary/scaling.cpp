#include "polyrope/scaling.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "base/bounds.h"
#include "rotary/scaled_frequencies.h"

namespace polyrope {
namespace {

constexpr double kFullCircle = 2 * std::numbers::pi;

// The base that divides the lowest frequency by `scale` and leaves the highest alone.
double ntk_base(double base, double scale, const LadderStep& entry) {
  return entry.steps > 1 ? base * std::pow(scale, entry.steps / (entry.steps - 1)) : base;
}

double rebased(const LadderStep& entry, double base, double new_base) {
  return entry.frequency * std::pow(new_base / base, -entry.step / entry.steps);
}

double tiered_base(const Scaling& scaling, const Lengths& lengths, double base, const LadderStep& entry) {
  constexpr double kUntouched = 1.5;
  const double ratio = lengths.current / lengths.trained;
  const double ramp = 1 + (kTieredReach - 1) * (ratio - kUntouched) / (kTieredReach - kUntouched);
  const double scale = ratio > kTieredReach ? ratio : std::max(1.0, ramp);
  const double stretched = ntk_base(base, std::min(scale, scaling.max_factor.value_or(scale)), entry);
  return std::max(base, std::min(stretched, scaling.max_base.value_or(stretched)));
}

// 0 keeps a frequency and 1 divides it by the factor.
double blended(const LadderStep& entry, double factor, double share) {
  return entry.frequency * (1 - share + share / factor);
}

double yarn_share(const Scaling& scaling, double trained, double base, const LadderStep& entry) {
  const auto step_of = [&](double rotations) {
    return entry.steps * std::log(trained / (kFullCircle * rotations)) / std::log(base);
  };
  const double fast = step_of(scaling.beta_fast);
  const double slow = step_of(scaling.beta_slow);
  const double low = std::max(scaling.truncate ? std::floor(fast) : fast, 0.0);
  // The reference bounds the ramp by the channels, not the pairs, and checkpoints are trained that way.
  const double high = std::min(scaling.truncate ? std::ceil(slow) : slow, 2 * entry.steps - 1);
  return std::clamp((entry.step - low) / (high == low ? 0.001 : high - low), 0.0, 1.0);
}

double llama3_share(const Scaling& scaling, double trained, const LadderStep& entry) {
  const double rotations = trained * std::abs(entry.frequency) / kFullCircle;
  if (rotations >= scaling.high_freq_factor) return 0;
  if (rotations <= scaling.low_freq_factor) return 1;
  return (scaling.high_freq_factor - rotations) / (scaling.high_freq_factor - scaling.low_freq_factor);
}

void require_only_own_options(const Scaling& scaling) {
  const Scaling plain;
  const auto option = [&](std::string_view name, auto field) {
    require(scaling_reads(scaling.type, name) || scaling.*field == plain.*field,
            "scaling.{} is not an option of the {} scaling", name, name_of(scaling.type));
  };
  option("factor", &Scaling::factor);
  option("gain", &Scaling::gain);
  option("beta_fast", &Scaling::beta_fast);
  option("beta_slow", &Scaling::beta_slow);
  option("truncate", &Scaling::truncate);
  option("mscale", &Scaling::mscale);
  option("mscale_all_dim", &Scaling::mscale_all_dim);
  option("low_freq_factor", &Scaling::low_freq_factor);
  option("high_freq_factor", &Scaling::high_freq_factor);
  option("short_factor", &Scaling::short_factor);
  option("long_factor", &Scaling::long_factor);
  option("max_base", &Scaling::max_base);
  option("max_factor", &Scaling::max_factor);
  option("fraction", &Scaling::fraction);
}

void require_divisors(std::string_view field, const std::vector<double>& divisors, int pairs) {
  require(std::ssize(divisors) == pairs, "{} has {} entries, but needs one for each of the {} pairs", field,
          divisors.size(), pairs);
  for (const double divisor : divisors) require_positive(field, divisor);
}

}  // namespace

std::string_view name_of(Scaling::Type type) {
  constexpr std::array kNames = {"automatic", "none", "linear", "ntk",      "dynamic",
                                 "tiered",    "yarn", "llama3", "longrope", "proportional"};
  return kNames.at(type);
}

Scaling::Type Scaling::type_for(double trained_length) const {
  if (type != kAutomatic) return type;
  return trained_length > 0 ? kTiered : kNone;
}

bool Scaling::depends_on_length(double trained_length) const {
  const Type decided = type_for(trained_length);
  return decided == kDynamicNtk || decided == kTiered || decided == kLongRope;
}

bool needs_trained_length(Scaling::Type type) {
  return type == Scaling::kDynamicNtk || type == Scaling::kTiered || type == Scaling::kYarn ||
         type == Scaling::kLlama3 || type == Scaling::kLongRope;
}

bool scaling_reads(Scaling::Type type, std::string_view key) {
  const bool tiered = type == Scaling::kTiered || type == Scaling::kAutomatic;
  if (key == "type" || key == "axis") return true;
  if (key == "factor") return !tiered && type != Scaling::kNone;
  if (key == "gain") return type == Scaling::kYarn || type == Scaling::kLongRope;
  if (key == "low_freq_factor" || key == "high_freq_factor") return type == Scaling::kLlama3;
  if (key == "short_factor" || key == "long_factor") return type == Scaling::kLongRope;
  if (key == "max_base" || key == "max_factor") return tiered;
  if (key == "fraction") return type == Scaling::kProportional;
  return type == Scaling::kYarn;
}

void validate_scaling(const Scaling& scaling, int pairs, double trained_length) {
  require(trained_length == 0 || (std::isfinite(trained_length) && trained_length > 1),
          "trained_length is {}, but must be above 1, or 0 if it is unknown", trained_length);
  require(trained_length > 0 || !needs_trained_length(scaling.type), "the {} scaling needs a trained_length",
          name_of(scaling.type));
  require_only_own_options(scaling);
  require_positive("scaling.factor", scaling.factor);
  require_positive("scaling.gain", scaling.gain.value_or(1));
  require_positive("scaling.beta_fast", scaling.beta_fast);
  require_positive("scaling.beta_slow", scaling.beta_slow);
  require_within("scaling.beta_slow", scaling.beta_slow, 0, scaling.beta_fast);
  require(std::isfinite(scaling.mscale + scaling.mscale_all_dim) && scaling.mscale >= 0 &&
              scaling.mscale_all_dim >= 0,
          "scaling.mscale and scaling.mscale_all_dim must be finite and not negative");
  require_positive("scaling.high_freq_factor", scaling.high_freq_factor);
  require_within("scaling.low_freq_factor", scaling.low_freq_factor, 0, scaling.high_freq_factor);
  require_positive("scaling.max_base", scaling.max_base.value_or(1));
  require(scaling.max_factor.value_or(1) >= 1, "scaling.max_factor is {}, but must be at least 1",
          scaling.max_factor.value_or(1));
  require_within("scaling.fraction", scaling.fraction, 0, 1);
  if (scaling.type == Scaling::kLongRope) {
    require_divisors("scaling.short_factor", scaling.short_factor, pairs);
    require_divisors("scaling.long_factor", scaling.long_factor, pairs);
  }
}

double scaled_frequency(const Scaling& scaling, const Lengths& lengths, double base,
                        const LadderStep& entry) {
  switch (scaling.type_for(lengths.trained)) {
    case Scaling::kLinear:
      return entry.frequency / scaling.factor;
    case Scaling::kNtk:
      return rebased(entry, base, ntk_base(base, scaling.factor, entry));
    case Scaling::kDynamicNtk: {
      const double excess = std::max(lengths.current / lengths.trained - 1, 0.0);
      return rebased(entry, base, ntk_base(base, 1 + scaling.factor * excess, entry));
    }
    case Scaling::kTiered:
      return rebased(entry, base, tiered_base(scaling, lengths, base, entry));
    case Scaling::kYarn:
      return blended(entry, scaling.factor, yarn_share(scaling, lengths.trained, base, entry));
    case Scaling::kLlama3:
      return blended(entry, scaling.factor, llama3_share(scaling, lengths.trained, entry));
    case Scaling::kLongRope:
      return entry.frequency /
             (lengths.current > lengths.trained ? scaling.long_factor : scaling.short_factor)[entry.pair];
    case Scaling::kProportional:
      return entry.step < std::floor(scaling.fraction * entry.steps) ? entry.frequency / scaling.factor : 0;
    default:
      return entry.frequency;
  }
}

double yarn_magnitude(double factor, double weight) {
  return factor > 1 ? 1 + 0.1 * weight * std::log(factor) : 1;
}

double scaling_gain(const Scaling& scaling, double trained_length) {
  if (scaling.gain) return *scaling.gain;
  if (scaling.type == Scaling::kLongRope && scaling.factor > 1) {
    return std::sqrt(1 + std::log(scaling.factor) / std::log(trained_length));
  }
  if (scaling.type != Scaling::kYarn) return 1;
  if (scaling.mscale == 0 || scaling.mscale_all_dim == 0) return yarn_magnitude(scaling.factor, 1);
  return yarn_magnitude(scaling.factor, scaling.mscale) /
         yarn_magnitude(scaling.factor, scaling.mscale_all_dim);
}

}  // namespace polyrope
