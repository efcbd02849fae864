#include <algorithm>

#include "base/naming_file.h"
#include "base/require.h"
#include "polyrope/backward.h"
#include "polyrope/cache.h"
#include "tools/common/tensor_files.h"
#include "tools/polyrope/subcommands.h"

namespace polyrope::cli {
namespace {

std::vector<Index> read_boundaries(const Safetensors& file, Index tokens) {
  if (!file.contains("segments")) return {0, tokens};
  const std::vector<double> values = file.numbers("segments");
  require(file.at("segments").shape.size() == 1 && values.size() >= 2 && values.front() == 0 &&
              values.back() == tokens && std::ranges::is_sorted(values) &&
              std::ranges::all_of(values, [](double x) { return x == std::floor(x); }),
          "{}: 'segments' must be a list of whole numbers that rise from 0 to the {} tokens",
          file.file().string(), tokens);
  std::vector<Index> boundaries(values.begin(), values.end());
  boundaries.erase(std::unique(boundaries.begin(), boundaries.end()), boundaries.end());
  return boundaries;
}

/// An optional list with a number for each of `count` things.
std::vector<float> read_floats(const Safetensors& file, const std::string& name, Index count,
                               std::string_view of_what) {
  if (!file.contains(name)) return {};
  const std::vector<double> values = file.numbers(name);
  require(file.at(name).shape.size() == 1 && std::ssize(values) == count,
          "{}: '{}' must be a list with a number for each of the {} {}", file.file().string(), name, count,
          of_what);
  return {values.begin(), values.end()};
}

std::vector<Index> read_parents(const Safetensors& file, Index tokens) {
  if (!file.contains("parents")) return {};
  const std::vector<double> values = file.numbers("parents");
  const auto is_parent = [&](double x) { return x == std::floor(x) && x >= -1 && x < std::ssize(values); };
  require(file.at("parents").shape.size() == 1 && std::ranges::all_of(values, is_parent),
          "{}: 'parents' must be a list of whole numbers from -1 to {}", file.file().string(),
          std::ssize(values) - 1);
  require(std::ssize(values) <= tokens, "{}: 'parents' has {} nodes, but the last segment has only {} tokens",
          file.file().string(), values.size(), tokens);
  return {values.begin(), values.end()};
}

std::optional<Norm> norm_of(const std::vector<float>& weight) {
  return weight.empty() ? std::nullopt : std::optional(Norm{weight});
}

/// One run of the command: the tensors, and the ways to feed them to attention.
struct AttendJob {
  const TensorInput& input;
  Qkv in;
  View out;
  std::vector<Index> boundaries;
  std::vector<Index> parents;
  /// Without the segments and the tree.
  AttendOptions options;

  /// The queries stand in the last slots, so early slots may have none.
  Span queries_in(Span slots) const {
    const Index without = in.k.tokens() - in.q.tokens();
    return {std::max<Index>(slots.begin - without, 0), std::max<Index>(slots.end - without, 0)};
  }

  AttendOptions whole_options() const {
    AttendOptions segmented = options;
    if (boundaries.size() > 2) segmented.mask = options.mask.with_segments(boundaries);
    if (!parents.empty()) segmented.mask = segmented.mask.with_tree(parents);
    return segmented;
  }

  void at_once(Context& cpu) const { attend(cpu, in, input.angles(input.all()), out, whole_options()); }

  void with_gradients(Context& cpu, ConstView out_grad, const QkvGradients& gradients) const {
    std::vector<float> log_sum_exp(out.tokens() * out.heads());
    AttendOptions whole = whole_options();
    whole.log_sum_exp = log_sum_exp;
    const Angles angles = input.angles(input.all());
    attend(cpu, in, angles, out, whole);
    attend_backward(cpu, in, angles, {out, log_sum_exp, out_grad}, gradients, whole);
  }

  /// Appends the keys in the slots `keys`, and answers the queries in the slots `asking`.
  void step(Context& cpu, KvCache& cache, Span keys, Span asking) const {
    const Span queries = queries_in(asking);
    AttendOptions placed = options;
    const Span held{asking.end - cache.tokens() - keys.size(), asking.end};
    if (!options.key_bias.empty()) placed.key_bias = options.key_bias.subspan(held.begin, held.size());
    if (!parents.empty() && held.end == in.k.tokens()) placed.mask = options.mask.with_tree(parents);
    Angles query_angles;
    if (keys.empty()) {
      query_angles = input.angles({asking.end - queries.size(), asking.end});
      placed.query_angles = &query_angles;
    }
    attend(cpu, {in.q.tokens(queries), in.k.tokens(keys), in.v.tokens(keys)}, input.angles(keys),
           cache.layer(0), out.tokens(queries), placed);
  }

  /// Each segment has a cache of its own. Without a causal mask, its queries wait for its last key.
  /// A tree comes in one piece.
  void in_chunks(Context& cpu, Index chunk, Type type, bool causal) const {
    for (std::size_t i = 1; i < boundaries.size(); ++i) {
      KvCache cache(
          input.convention,
          {.heads = in.k.heads(), .head_dim = in.k.channels(), .value_dim = in.v.channels(), .type = type});
      const Span segment{boundaries[i - 1], boundaries[i]};
      for (Span keys{segment.begin, segment.begin}; keys.end < segment.end;) {
        keys = {keys.end, keys.end + std::min(chunk, segment.end - keys.end)};
        if (keys.end > in.k.tokens() - std::ssize(parents)) keys.end = segment.end;
        if (causal) {
          step(cpu, cache, keys, keys);
        } else {
          append(cpu, in.k.tokens(keys), in.v.tokens(keys), input.angles(keys), cache.layer(0),
                 {options.key_norm});
        }
      }
      if (!causal) step(cpu, cache, {}, segment);
    }
  }
};

struct Attend {
  FileFlags flags;
  bool causal = false;
  std::optional<Type> precision;
  std::optional<int> chunk;
  Type cache = Type::kF32;
  std::optional<double> soft_cap;
  std::vector<double> reach;

  void add_to(CLI::App& command) {
    flags.add_to(
        command,
        "Safetensors with q, k and v as [token, head, channel], positions as [token, axis], and perhaps "
        "segments (boundaries that attention does not cross), key_bias, sinks, q_norm, k_norm and parents (a "
        "tree)",
        "Receives out, as F32. If the input has out_grad, also q_grad, k_grad and v_grad");
    add_choice(command, "--mask", causal, {{"causal", true}, {"none", false}}, "Which keys a query sees")
        ->required();
    add_choice(command, "--precision", precision, kPrecisions,
               "The type of the matrix products. Default: bf16 if the inputs all are, else f32");
    command.add_option("--softcap", soft_cap, "A scaled score s becomes C tanh(s / C). Default: the model's")
        ->type_name("C");
    add_list(command, "--reach", reach,
             "A query sees only the keys within these distances, one for each axis");
    auto* chunk_option = command.add_option("--chunk", chunk, "Feed a KV cache this many tokens at a time");
    add_choice(command, "--cache", cache, kCacheTypes, "The cache's type. Default: f32")->needs(chunk_option);
  }

  void write_with_gradients(Context& cpu, const AttendJob& job, ConstView out_grad) const {
    require(!chunk, "{}: 'out_grad' asks for gradients, which a cache does not give: leave --chunk out",
            flags.in);
    TokenMatrix<> q = as_floats(job.in.q), k = as_floats(job.in.k), v = as_floats(job.in.v);
    const QkvGradients gradients{{q, job.in.q.heads()}, {k, job.in.k.heads()}, {v, job.in.v.heads()}};
    naming_file(flags.in, [&] { job.with_gradients(cpu, out_grad, gradients); });
    flags.write({{"out", stored(job.out)},
                 {"q_grad", stored(gradients.q)},
                 {"k_grad", stored(gradients.k)},
                 {"v_grad", stored(gradients.v)}});
  }

  void run() const {
    require(chunk.value_or(1) > 0, "--chunk is {}, but must be at least 1", chunk.value_or(1));
    const TensorInput input(flags.model, flags.in);
    const Qkv in{input.rotatable("q", true), input.rotatable("k"), input.file.view("v")};
    require(in.v.tokens() == in.k.tokens() && in.v.heads() == in.k.heads() && in.v.channels() <= kMaxHeadDim,
            "{}: 'v' has the shape [{}, {}, {}], but must be [{}, {}, at most {}] to go with 'k'", flags.in,
            in.v.tokens(), in.v.heads(), in.v.channels(), in.k.tokens(), in.k.heads(), kMaxHeadDim);

    const Shape shape{in.q.tokens(), in.q.heads(), in.v.channels()};
    std::vector<float> out(shape.tokens * shape.heads * shape.channels);
    const std::vector<Index> boundaries = read_boundaries(input.file, in.k.tokens());
    const Index last_segment =
        boundaries.size() < 2 ? 0 : boundaries.back() - boundaries[boundaries.size() - 2];
    const std::vector<float> key_bias = read_floats(input.file, "key_bias", in.k.tokens(), "keys"),
                             sinks = read_floats(input.file, "sinks", in.q.heads(), "query heads"),
                             q_norm = read_floats(input.file, "q_norm", in.q.channels(), "channels"),
                             k_norm = read_floats(input.file, "k_norm", in.k.channels(), "channels");
    const Mask mask = causal ? Mask::causal() : Mask::none();
    const AttendJob job{.input = input,
                        .in = in,
                        .out = {out.data(), shape},
                        .boundaries = boundaries,
                        .parents = read_parents(input.file, last_segment),
                        .options = {.mask = reach.empty() ? mask : mask.with_reach(reach),
                                    .precision = precision,
                                    .soft_cap = soft_cap,
                                    .key_bias = key_bias,
                                    .sinks = sinks,
                                    .query_norm = norm_of(q_norm),
                                    .key_norm = norm_of(k_norm)}};
    Context cpu(flags.context);
    if (input.file.contains("out_grad")) {
      write_with_gradients(cpu, job, input.file.view("out_grad"));
    } else {
      naming_file(flags.in, [&] { chunk ? job.in_chunks(cpu, *chunk, cache, causal) : job.at_once(cpu); });
      flags.write({{"out", stored(job.out)}});
    }
    warn_if_too_long(input.convention, *input.table.length);
  }
};

}  // namespace

void add_attend(CLI::App& program) {
  add_command<Attend>(program, "attend", "Run attention on the unrotated tensors in a safetensors file");
}

}  // namespace polyrope::cli
