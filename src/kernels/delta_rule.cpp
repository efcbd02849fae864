#include "kernels/delta_rule.h"

#include <algorithm>
#include <cmath>

#include "kernels/row_prefetcher.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/delta_rule.cpp"
#include <hwy/foreach_target.h>

#include "kernels/activations-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

/// Stores `compute(read)` for each vector of a row, where `read(pointer)` loads that vector of another row.
template <class Compute>
HWY_INLINE void map_row(float* out, Index width, const Compute& compute) {
  const Floats d;
  Index i = 0;
  for (; i + kLanes <= width; i += kLanes)
    store(compute([=](const float* row) HWY_ATTR { return load(d, row + i); }), d, out + i);
  if (i == width) return;
  HWY_ALIGN float rest[kLanes] = {};
  const auto read_rest = [&](const float* row) HWY_ATTR {
    std::copy(row + i, row + width, rest);
    return load(d, rest);
  };
  store(compute(read_rest), d, rest);
  std::copy_n(rest, width - i, out + i);
}

void convolve_silu(const ConstRows filter, const ConstRows earlier, const ConstRows x, Index first,
                   const Rows out) {
  for (Index row = 0; row < out.count; ++row) {
    prefetch_ahead_of(x, first + row);
    const float* inputs[kMaxTaps];
    for (Index tap = 0; tap < filter.count; ++tap) {
      const Index source = first + row + tap - earlier.count;
      inputs[tap] = source < 0 ? earlier.row<float>(source + earlier.count) : x.row<float>(source);
    }
    map_row(out.row<float>(row), out.width, [&](const auto& read) HWY_ATTR {
      Vector sum = hn::Zero(Floats());
      for (Index tap = 0; tap < filter.count; ++tap)
        sum = hn::MulAdd(read(filter.row<float>(tap)), read(inputs[tap]), sum);
      return silu(sum);
    });
  }
}

HWY_INLINE float dot(const float* a, const float* b, Index count) {
  const Floats d;
  Vector sums = hn::Zero(d);
  Index i = 0;
  for (; i + kLanes <= count; i += kLanes) sums = hn::MulAdd(load(d, a + i), load(d, b + i), sums);
  float sum = hn::GetLane(hn::SumOfLanes(d, sums));
  for (; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

void normalize_keys(const Rows q, const Rows k, DeltaStep* steps) {
  constexpr float kEpsilon = 1e-6F;
  const auto rescale = [&](float* x, float length) HWY_ATTR {
    const Vector factor = hn::Set(Floats(), length / std::sqrt(dot(x, x, q.width) + kEpsilon));
    map_row(x, q.width, [&](const auto& read) HWY_ATTR { return hn::Mul(read(x), factor); });
  };
  for (Index row = 0; row < q.count; ++row) {
    rescale(q.row<float>(row), 1 / std::sqrt(static_cast<float>(q.width)));
    rescale(k.row<float>(row), 1);
    steps[row].query_dot_key = dot(q.row<float>(row), k.row<float>(row), q.width);
  }
}

/// Some columns of a strip. One sweep down them makes a token's update and the next token's two readings, so
/// each element is loaded and stored once for its four multiplications.
class StateColumns {
 public:
  /// With two, four sums are under way, which hides the latency of a multiply-add.
  static constexpr int kVectors = kLanes < 8 ? 4 : 2;

  HWY_INLINE StateColumns(float* top, Index rows) : top_(top), rows_(rows) {}

  template <bool kUpdates, bool kReads>
  HWY_INLINE void sweep(const float* q, const float* k) {
    const Floats d;
    Vector by_key[kVectors], by_query[kVectors];
    for (int v = 0; v < kVectors; ++v) by_key[v] = by_query[v] = hn::Zero(d);
    float* state = top_;
    HWY_UNROLL(4)
    for (Index row = 0; row < rows_; ++row, state += kStateStrip) {
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) {
        Vector s = load(d, state + v * kLanes);
        if constexpr (kUpdates) {
          s = hn::MulAdd(hn::Set(d, last_key_[row]), correction_[v], hn::Mul(s, decay_));
          store(s, d, state + v * kLanes);
        }
        if constexpr (kReads) {
          by_key[v] = hn::MulAdd(hn::Set(d, k[row]), s, by_key[v]);
          by_query[v] = hn::MulAdd(hn::Set(d, q[row]), s, by_query[v]);
        }
      }
    }
    std::copy_n(by_key, kVectors, by_key_);
    std::copy_n(by_query, kVectors, by_query_);
  }

  /// Turns the token's value into its output, and leaves its update for the next sweep.
  HWY_INLINE void answer(const DeltaStep& step, const float* k, float* value) {
    const Floats d;
    decay_ = hn::Set(d, step.decay);
    last_key_ = k;
    for (int v = 0; v < kVectors; ++v, value += kLanes) {
      correction_[v] = hn::Mul(hn::NegMulAdd(decay_, by_key_[v], load(d, value)), hn::Set(d, step.rate));
      store(hn::MulAdd(hn::Set(d, step.query_dot_key), correction_[v], hn::Mul(decay_, by_query_[v])), d,
            value);
    }
  }

 private:
  Vector decay_ = hn::Zero(Floats());
  Vector correction_[kVectors]{}, by_key_[kVectors]{}, by_query_[kVectors]{};
  float* top_;
  Index rows_;
  const float* last_key_ = nullptr;
};

HWY_FLATTEN void delta_rule(const ConstRows q, const ConstRows k, const DeltaStep* steps, const Rows v,
                            float* state) {
  for (Index first = 0; first < v.width; first += StateColumns::kVectors * kLanes) {
    StateColumns columns(state + first / kStateStrip * kStateStrip * k.width + first % kStateStrip, k.width);
    for (Index token = 0; token < v.count; ++token) {
      const float *query = q.row<float>(token), *key = k.row<float>(token);
      token == 0 ? columns.sweep<false, true>(query, key) : columns.sweep<true, true>(query, key);
      columns.answer(steps[token], key, v.row<float>(token) + first);
    }
    columns.sweep<true, false>(nullptr, nullptr);
  }
}

void multiply_by_silu(const ConstRows gate, const Rows x) {
  for (Index row = 0; row < x.count; ++row) {
    prefetch_ahead_of(gate, row);
    map_row(x.row<float>(row), x.width, [&](const auto& read) HWY_ATTR {
      const Vector active = silu(read(gate.row<float>(row)));
      return hn::Mul(read(x.row<float>(row)), active);
    });
  }
}

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::kernels {

HWY_EXPORT(convolve_silu);
HWY_EXPORT(normalize_keys);
HWY_EXPORT(delta_rule);
HWY_EXPORT(multiply_by_silu);

void convolve_silu(ConstRows filter, ConstRows earlier, ConstRows x, Index first, Rows out) {
  HWY_DYNAMIC_DISPATCH(convolve_silu)(filter, earlier, x, first, out);
}

void normalize_keys(Rows q, Rows k, DeltaStep* steps) { HWY_DYNAMIC_DISPATCH(normalize_keys)(q, k, steps); }

void delta_rule(ConstRows q, ConstRows k, const DeltaStep* steps, Rows v, float* state) {
  HWY_DYNAMIC_DISPATCH(delta_rule)(q, k, steps, v, state);
}

void multiply_by_silu(ConstRows gate, Rows x) { HWY_DYNAMIC_DISPATCH(multiply_by_silu)(gate, x); }

}  // namespace polyrope::kernels
#endif
