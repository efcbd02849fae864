#include "bindings/c/arguments.h"

namespace polyrope::c {
namespace {

template <class T>
std::vector<T> vector_of(const T* data, std::size_t count, std::string_view name) {
  const std::span<const T> values = array_of(data, count, name);
  return {values.begin(), values.end()};
}

Mask base_of(const polyrope_mask& mask) {
  const bool slides = mask.window != 0 || mask.window_sinks != 0;
  if (mask.dense_count > 0) {
    require(!mask.causal && !slides, "a dense mask is neither causal nor sliding: set its bytes instead");
    return Mask::dense(array_of(mask.dense, mask.dense_count, "dense"));
  }
  if (slides) return Mask::sliding({mask.window, mask.window_sinks});
  return mask.causal ? Mask::causal() : Mask::none();
}

}  // namespace

std::optional<Type> type_of(std::int32_t type, std::string_view name) {
  constexpr std::optional<Type> kTypes[] = {std::nullopt, Type::kF32, Type::kBf16, Type::kF16, Type::kInt8};
  require(type >= POLYROPE_DEFAULT && type <= POLYROPE_INT8,
          "{} has the type {}, but must be f32, bf16, f16 or int8", name, type);
  return kTypes[type];
}

View view_of(const polyrope_tensor* tensor, std::string_view name) {
  const polyrope_tensor given = read(tensor, name);
  const Type type = type_of(given.type, name).value_or(Type::kF32);
  const Shape shape{given.tokens, given.heads, given.channels};
  require(given.token_stride != 0 || given.head_stride == 0 || given.tokens <= 1,
          "{} has a head_stride, so it needs a token_stride too", name);
  try {
    const Strides dense = View(given.data, type, shape).strides();
    return {given.data,
            type,
            shape,
            {given.token_stride == 0 ? dense.token : given.token_stride,
             given.head_stride == 0 ? dense.head : given.head_stride}};
  } catch (const Error& error) {
    fail("{}: {}", name, error.what());
  }
}

Mask mask_of(const polyrope_mask* given) {
  if (!given) return {};
  const polyrope_mask parts = read(given, "the mask");
  Mask mask = base_of(parts);
  if (parts.bidirectional_spans > 0) {
    const std::int64_t* ends = non_null(parts.bidirectional, "bidirectional");
    std::vector<Span> spans;
    spans.reserve(parts.bidirectional_spans);
    for (std::size_t span = 0; span < parts.bidirectional_spans; ++span)
      spans.push_back({ends[2 * span], ends[2 * span + 1]});
    mask = mask.with_bidirectional(std::move(spans));
  }
  if (parts.boundary_count > 0)
    mask = mask.with_segments(vector_of(parts.boundaries, parts.boundary_count, "boundaries"));
  if (parts.parent_count > 0) mask = mask.with_tree(array_of(parts.parents, parts.parent_count, "parents"));
  if (parts.reach_count > 0) mask = mask.with_reach(vector_of(parts.reach, parts.reach_count, "reach"));
  return mask;
}

std::optional<Norm> norm_of(const polyrope_norm* given, std::string_view name) {
  if (!given) return std::nullopt;
  const polyrope_norm parts = read(given, name);
  Norm norm{array_of(parts.weight, parts.channels, "a norm's weight")};
  if (parts.epsilon != 0) norm.epsilon = static_cast<float>(parts.epsilon);
  return norm;
}

AttendOptions options_of(const polyrope_attend_options* given) {
  const polyrope_attend_options parts = read_or_defaults(given, "options");
  AttendOptions options{.mask = mask_of(parts.mask),
                        .precision = type_of(parts.precision, "precision"),
                        .log_sum_exp = array_of(parts.log_sum_exp, parts.log_sum_exp_count, "log_sum_exp"),
                        .query_angles = angles_or_null(parts.query_angles),
                        .key_bias = array_of(parts.key_bias, parts.key_bias_count, "key_bias"),
                        .sinks = array_of(parts.sinks, parts.sink_count, "sinks"),
                        .query_norm = norm_of(parts.query_norm, "query_norm"),
                        .key_norm = norm_of(parts.key_norm, "key_norm")};
  if (parts.scale != 0) options.scale = parts.scale;
  if (parts.soft_cap != 0) options.soft_cap = parts.soft_cap < 0 ? 0 : parts.soft_cap;
  if (parts.alibi_slope_count > 0)
    options.alibi = {.distance = parts.alibi_over_coordinates ? Alibi::kCoordinates : Alibi::kSlots,
                     .slopes = array_of(parts.alibi_slopes, parts.alibi_slope_count, "alibi_slopes")};
  return options;
}

}  // namespace polyrope::c
