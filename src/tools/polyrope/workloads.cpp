#include "tools/polyrope/workloads.h"

#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <random>

#include "base/arithmetic.h"
#include "base/json_file.h"
#include "base/require.h"
#include "polyrope/cache.h"
#include "polyrope/rotate.h"
#include "standard_workloads.h"

namespace polyrope::cli {
namespace {

/// The tokens that an edit removes.
constexpr Index kEditTokens = 3;

Workload workload_from(const nlohmann::json& entry) {
  const std::map<std::string, Workload::Kind> kinds = {{"prefill", Workload::kPrefill},
                                                       {"vision", Workload::kVision},
                                                       {"decode", Workload::kDecode},
                                                       {"rotate", Workload::kRotate},
                                                       {"angles", Workload::kAngles}};
  const std::string kind = entry.at("kind");
  require(kinds.contains(kind), "the kind '{}' is not prefill, vision, decode, rotate or angles", kind);
  for (const char* key : {"encoding", "mask", "strides", "window"}) {
    require(!entry.contains(key) || kind == "prefill" || kind == "vision",
            "{} is for prefill and vision, not {}", key, kind);
  }
  for (const char* key : {"edits", "new_tokens"})
    require(!entry.contains(key) || kind == "decode", "{} is for decode, not {}", key, kind);
  const auto count = [&](const char* key, Index limit, std::optional<Index> fallback = {}) {
    if (fallback && !entry.contains(key)) return *fallback;
    const nlohmann::json& value = entry.at(key);
    require(value.is_number_integer() && value >= 1 && value <= limit,
            "{} is {}, but the limit is a whole number from 1 to {}", key, value.dump(), limit);
    return value.get<Index>();
  };
  return {.name = entry.at("name"),
          .kind = kinds.at(kind),
          .tokens = count("tokens", kDefaultTokenLimit - 1),
          .heads = count("heads", 1024),
          .kv_heads = count("kv_heads", 1024),
          .head_dim = count("head_dim", kMaxHeadDim),
          .window = count("window", kDefaultTokenLimit, 0),
          .layers = kinds.at(kind) == Workload::kDecode ? count("layers", 1024, 1) : 1,
          .new_tokens = count("new_tokens", entry.at("tokens"), 1),
          .encoding = entry.value("encoding", ""),
          .mask = entry.value("mask", ""),
          .strides = entry.value("strides", ""),
          .edits = count("edits", entry.at("tokens").get<Index>() / (2 * kEditTokens), 0)};
}

/// A token-major tensor of seeded normal values.
class RandomTensor {
 public:
  RandomTensor(Shape shape, Type type, std::mt19937& random)
      : lines_(divide_up(shape.tokens * shape.heads * shape.channels * size_of(type), sizeof(Line))),
        view_(lines_.data(), type, shape) {
    // Drawing every value afresh would take longer than the benchmark, so tokens are cut from one pool.
    constexpr Index kStarts = 1 << 16;
    std::vector<float> pool(kStarts + shape.heads * shape.channels);
    std::normal_distribution<float> normal;
    for (float& value : pool) value = normal(random);
    for (Index token = 0; token < shape.tokens; ++token) {
      copy(ConstView(&pool[random() % kStarts], {1, shape.heads, shape.channels}),
           view_.tokens({token, token + 1}));
    }
  }

  View view() const { return view_; }

 private:
  struct alignas(64) Line {
    std::byte bytes[64];
  };

  std::vector<Line> lines_;
  View view_;
};

Convention convention_for(const Workload& workload) {
  const int pairs = static_cast<int>(workload.head_dim / 2);
  Rotary rotary{.head_dim = static_cast<int>(workload.head_dim), .width = 2 * pairs};
  if (workload.kind == Workload::kVision) {
    rotary.sections = {{"h", pairs - pairs / 2}, {"w", pairs / 2}};
    rotary.ladder = Ladder::kPerAxis;
  } else {
    rotary.sections = {{"t", pairs - 2 * (pairs / 3)}, {"h", pairs / 3}, {"w", pairs / 3}};
    rotary.order = Order::kInterleaved;
  }
  return {.rotary = rotary};
}

/// Those of an image that is 64 tokens wide.
Coordinates image_coordinates(Index tokens, Index axes) {
  Coordinates coordinates = Coordinates::Zero(tokens, axes);
  for (Index token = 0; token < tokens; ++token) {
    const Index row = token / 64;
    coordinates.row(token).tail(2) << static_cast<double>(row), static_cast<double>(token % 64);
  }
  return coordinates;
}

struct Inputs {
  Inputs(const Workload& w, Type type, Index queries)
      : convention(convention_for(w)),
        coordinates(image_coordinates(w.tokens, std::ssize(convention.axes()))),
        angles(convention.angles(coordinates)),
        q({queries, w.heads, w.head_dim}, type, random),
        k({w.tokens, w.kv_heads, w.head_dim}, type, random),
        v({w.tokens, w.kv_heads, w.head_dim}, type, random),
        out({queries, w.heads, w.head_dim}, type, random) {}

  std::mt19937 random;
  Convention convention;
  Coordinates coordinates;
  Angles angles;
  RandomTensor q, k, v, out;
  std::optional<RandomTensor> fused;
  std::vector<std::uint8_t> seen;
};

void add_encoding(const Workload& w, Type type, AttendOptions& options) {
  std::mt19937 random;
  if (w.encoding == "alibi" || w.encoding == "alibi-coordinates") {
    options.alibi = Alibi{w.encoding == "alibi" ? Alibi::kSlots : Alibi::kCoordinates};
  } else if (w.encoding == "shaw") {
    const RandomTensor table({2 * 16 + 1, 1, w.head_dim}, type, random);  // the paper's clip
    options.relative = RelativePositions::shaw(table.view(), table.view());
  } else if (w.encoding == "transformer-xl") {
    const RandomTensor table({w.tokens, w.kv_heads, w.head_dim}, type, random);
    const RandomTensor bias({1, w.heads, w.head_dim}, type, random);
    options.relative = RelativePositions::transformer_xl(table.view(), bias.view(), bias.view());
  } else {
    require(w.encoding.empty(), "the encoding '{}' is not alibi, alibi-coordinates, shaw or transformer-xl",
            w.encoding);
  }
}

/// The workload's mask, and the share of a square that it leaves. A dense one borrows `seen`.
std::pair<Mask, double> mask_of(const Workload& w, std::vector<std::uint8_t>& seen) {
  const Index quarter = std::max<Index>(w.tokens / 4, 1);
  if (w.mask.empty())
    return {w.kind == Workload::kPrefill ? Mask::causal() : Mask::none(),
            w.kind == Workload::kPrefill ? 0.5 : 1};
  if (w.mask == "sliding") return {Mask::sliding({.recent = quarter, .sinks = 4}), 7.0 / 32};
  if (w.mask == "bidirectional")
    return {Mask::causal().with_bidirectional({{quarter - 1, w.tokens - quarter + 1}}), 5.0 / 8};
  require(w.mask == "dense", "the mask '{}' is not sliding, bidirectional or dense", w.mask);
  seen.resize(w.tokens * w.tokens);
  std::mt19937 random;
  for (std::uint8_t& byte : seen) byte = random() % 2;
  return {Mask::dense(seen), 1};
}

/// Random inputs with the workload's strides.
Qkv strided(const Workload& w, Inputs& in) {
  const View q = in.q.view(), k = in.k.view(), v = in.v.view();
  if (w.strides.empty()) return {q, k, v};
  if (w.strides == "head-major") {
    const auto by_head = [](View x) {
      return View(x.data(), x.type(), x.shape(), Strides::head_major(x.shape()));
    };
    return {by_head(q), by_head(k), by_head(v)};
  }
  require(w.strides == "fused", "the strides '{}' are not head-major or fused", w.strides);
  const Index values = w.heads + w.kv_heads, end = values + w.kv_heads;
  const View all = in.fused.emplace(Shape{w.tokens, end, w.head_dim}, q.type(), in.random).view();
  return {all.heads({0, w.heads}), all.heads({w.heads, values}), all.heads({values, end})};
}

Job attention_job(Context& cpu, const Workload& w, const std::shared_ptr<Inputs>& in, Type precision) {
  const std::pair<Mask, double> masked = mask_of(w, in->seen);
  AttendOptions options{.mask = masked.first, .precision = precision};
  std::vector<Index> boundaries = {0};
  double scores = 0;
  for_each_piece({0, w.tokens}, w.window > 0 ? w.window : w.tokens, [&](Span run) {
    const auto size = static_cast<double>(run.size());
    scores += masked.second * size * size;
    boundaries.push_back(run.end);
  });
  options.mask = options.mask.with_segments(boundaries);
  add_encoding(w, in->q.view().type(), options);
  return {.call = [&cpu, in, options,
                   qkv = strided(w, *in)] { attend(cpu, qkv, in->angles, in->out.view(), options); },
          .operations = 4 * scores * static_cast<double>(w.heads * w.head_dim)};
}

Job decode_job(Context& cpu, const Workload& w, const std::shared_ptr<Inputs>& in, Type precision) {
  const auto cache = std::make_shared<KvCache>(
      in->convention,
      CacheOptions{.layers = w.layers, .heads = w.kv_heads, .head_dim = w.head_dim, .type = precision});
  for (Index layer = 0; layer < w.layers; ++layer) {
    attend(cpu, {.k = in->k.view(), .v = in->v.view()}, in->angles, cache->layer(layer), {});
  }
  for (Index edit = w.edits; edit > 0; --edit) {
    const Index first = (edit - 1) * (w.tokens / w.edits) + 1;
    cache->remove({first, first + kEditTokens}, Gap::kClose);
  }
  Sequence prompt = cache->sequence();
  prompt.add(text(w.new_tokens));
  const Angles next = in->convention.angles(prompt.coordinates().bottomRows(w.new_tokens));
  // An untimed first call allocates a page if one is due. After each timed call, the cache is truncated to
  // where that first call left it.
  const auto step = [&cpu, in, cache, next, w] {
    const Qkv token{in->q.view(), in->k.view().tokens({0, w.new_tokens}),
                    in->v.view().tokens({0, w.new_tokens})};
    for (Index layer = 0; layer < w.layers; ++layer) {
      attend(cpu, token, next, cache->layer(layer), in->out.view(), {.mask = Mask::causal()});
    }
    cache->truncate(w.tokens - w.edits * kEditTokens + w.new_tokens);
  };
  step();
  const auto bytes = static_cast<double>(2 * w.tokens * w.kv_heads * w.head_dim * size_of(precision));
  return {.call = step,
          .operations = 4 * static_cast<double>(w.new_tokens * w.tokens * w.heads * w.head_dim),
          .bytes = bytes,
          .cache_ratio = static_cast<double>(cache->bytes()) / static_cast<double>(w.layers) / bytes};
}

std::vector<Workload> workloads_from(const nlohmann::json& list) {
  require(list.is_array(), "it must hold a list of workloads");
  std::vector<Workload> workloads;
  for (const nlohmann::json& entry : list) workloads.push_back(workload_from(entry));
  return workloads;
}

}  // namespace

std::vector<Workload> standard_workloads() { return workloads_from(parse_json(kStandardWorkloads)); }

std::vector<Workload> read_workloads(const std::filesystem::path& file) {
  return read_json(file, workloads_from);
}

Job prepare(Context& cpu, const Workload& workload, Type precision) {
  const Type type = precision == Type::kF32 ? Type::kF32 : Type::kBf16;
  const auto in = std::make_shared<Inputs>(
      workload, type, workload.kind == Workload::kDecode ? workload.new_tokens : workload.tokens);
  switch (workload.kind) {
    case Workload::kDecode:
      return decode_job(cpu, workload, in, precision);
    case Workload::kRotate:
      return {.call =
                  [&cpu, in] {
                    rotate(cpu, in->angles, in->q.view());
                    rotate(cpu, in->angles, in->k.view());
                  },
              .bytes = static_cast<double>(workload.tokens * (workload.heads + workload.kv_heads) *
                                           workload.head_dim * size_of(type))};
    case Workload::kAngles:
      return {.call = [in] { in->angles = in->convention.angles(in->coordinates); }};
    default:
      return attention_job(cpu, workload, in, precision);
  }
}

}  // namespace polyrope::cli
