// Attention through caches: every sequence appends, one schedule serves them all, and then all commit.
#include <algorithm>

#include "base/require.h"
#include "cache/step.h"
#include "runtime/tensors.h"

namespace polyrope {
namespace {

/// Under this many multiply-adds, handing the new keys from core to core costs more than the work.
constexpr Index kWorkToShare = 1 << 11;

Index tokens_of(const BatchEntry& entry) { return entry.angles ? entry.angles->tokens() : entry.tokens; }

/// Returns the inputs with the values filled in, where they are a part of the keys.
Qkv require_batch(Qkv in, std::span<const BatchEntry> batch, const AttendOptions& options) {
  require(!batch.empty(), "a batch needs at least one entry");
  Index tokens = 0;
  for (const BatchEntry& entry : batch) {
    const KvCache* cache = entry.cache.cache;
    require(cache != nullptr, "every entry of a batch needs a cache");
    require(tokens_of(entry) >= 0 && tokens_of(entry) <= in.k.tokens(),
            "an entry has {} new tokens, but k has {} in all", tokens_of(entry), in.k.tokens());
    require(std::ranges::count(batch, cache, [](const BatchEntry& e) { return e.cache.cache; }) == 1,
            "a cache is in the batch twice, but each sequence needs its own");
    const CacheOptions& stored = cache->options();
    require_shape(in.k, "k", {in.k.tokens(), stored.heads, stored.head_dim});
    if (stored.latent) {
      const ConstView latent = in.k.channels({0, stored.value_dim});
      require(in.v.data() == nullptr || in.v.data() == latent.data(),
              "a latent cache takes its values from k, so v must be left empty");
      in.v = latent;
    }
    require_shape(in.v, "v", {in.k.tokens(), stored.heads, stored.value_dim});
    tokens += tokens_of(entry);
  }
  require(tokens == in.k.tokens(),
          "k has {} tokens, but the angles cover {} positions; an entry without angles needs its tokens set",
          in.k.tokens(), tokens);
  require(batch.size() == 1 || (in.q.tokens() == tokens && !options.query_angles),
          "a batch takes a query for each of its {} new tokens, and no query_angles", tokens);
  return in;
}

}  // namespace

void attend(Context& cpu, const Qkv& in, std::span<const BatchEntry> batch, View out,
            const AttendOptions& options) {
  Qkv all = require_batch(in, batch, options);
  if (all.q.shape() == Shape{} && out.shape() == Shape{}) {
    all.q = all.k.tokens({});
    out = View(nullptr, Type::kF32, all.v.tokens({}).shape());
  }
  require_shapes(all, out, options);
  Runtime& runtime = Runtime::of(cpu);

  std::pmr::vector<Step> steps(&runtime.lists);
  steps.reserve(batch.size());
  Span tokens;
  for (const BatchEntry& entry : batch) {
    tokens = {tokens.end, tokens.end + tokens_of(entry)};
    const Span queries = batch.size() == 1 ? Span{0, all.q.tokens()} : tokens;
    steps.emplace_back(runtime, Qkv{all.q.tokens(queries), all.k.tokens(tokens), all.v.tokens(tokens)}, entry,
                       results_of(out, options.log_sum_exp).part(queries, {0, out.heads()}), options);
  }

  const Index slots = batch.front().cache.cache->sequence().tokens() + in.k.tokens();
  const Runtime::SerialScope serial(
      runtime, slots * in.k.tokens() * all.q.heads() * in.k.channels() < kWorkToShare && batch.size() == 1);
  runtime.start_call();
  Schedule schedule(runtime);
  for (Step& step : steps) {
    step.append();
    step.plan(schedule);
  }
  schedule.run();
  for (Step& step : steps) step.commit();
}

void attend(Context& cpu, const Qkv& in, const Angles& angles, CacheLayer cache, View out,
            const AttendOptions& options) {
  const BatchEntry entry{&angles, cache};
  attend(cpu, in, std::span(&entry, 1), out, options);
}

void attend(Context& cpu, const Qkv& in, CacheLayer cache, View out, const AttendOptions& options) {
  const BatchEntry entry{.cache = cache, .tokens = in.k.tokens()};
  attend(cpu, in, std::span(&entry, 1), out, options);
}

void append(Context& cpu, ConstView k, ConstView v, const Angles& angles, CacheLayer cache,
            const AppendOptions& options) {
  attend(cpu, {.k = k, .v = v}, angles, cache, {}, {.key_norm = options.key_norm});
}

void append(Context& cpu, ConstView k, ConstView v, CacheLayer cache, const AppendOptions& options) {
  attend(cpu, {.k = k, .v = v}, cache, {}, {.key_norm = options.key_norm});
}

}  // namespace polyrope
