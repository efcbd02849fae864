// The calls that do the work. Each borrows its tensors with the GIL, and then computes without it.
#include <algorithm>

#include "base/require.h"
#include "bindings/python/context.h"
#include "bindings/python/options.h"
#include "polyrope/paged.h"
#include "polyrope/rotate.h"

namespace polyrope::python {
namespace {

/// Shares ownership, since another thread may empty the Python list that the angles came in.
using HeldAngles = std::shared_ptr<const Angles>;

template <class T>
std::span<const T> each_of(const OneOrMany<T>& items) {
  if (const T* one = std::get_if<T>(&items)) return {one, 1};
  return std::get<std::vector<T>>(items);
}

/// Where a call's results go: to the caller's tensors, or else to a new one like `model`.
class Outputs {
 public:
  Outputs(const std::optional<SameTensor>& out, const std::optional<Tensor>& log_sum_exp, nb::handle model,
          Shape shape)
      : tensor_(nb::borrow<SameTensor>(
            out ? nb::object(*out)
                : empty_like(model, nb::make_tuple(shape.tokens, shape.heads, shape.channels)))),
        out_(tensor_, "out", out ? Borrowed::kWrite : Borrowed::kRead),
        view_(out_.view()) {
    if (log_sum_exp) sums_ = held_sums_.emplace(*log_sum_exp, "log_sum_exp", Borrowed::kWrite).rows_of(shape);
  }

  SameTensor tensor() const { return tensor_; }
  View view() const { return view_; }
  std::span<float> log_sum_exp() const { return sums_; }

 private:
  SameTensor tensor_;
  Borrowed out_;
  View view_;
  std::optional<Borrowed> held_sums_;
  std::span<float> sums_;
};

/// Keys with their values, which a latent cache does without.
class KeysAndValues {
 public:
  KeysAndValues(const Tensor& k, const std::optional<Tensor>& v) : k_(k, "k") {
    if (v) v_.emplace(*v, "v");
  }

  Qkv with(ConstView q) const { return {q, k_.view(), v_ ? v_->view() : View()}; }

 private:
  Borrowed k_;
  std::optional<Borrowed> v_;
};

/// Every call locks its context first and then its caches in the order of their addresses, so none deadlocks.
void attend_cached(Cpu& cpu, const Qkv& in, std::span<const BatchEntry> batch,
                   std::span<const HeldLayer> layers, View out, const AttendOptions& options) {
  std::vector<std::mutex*> mutexes;
  for (const HeldLayer& layer : layers) mutexes.push_back(&layer.cache->mutex);
  std::sort(mutexes.begin(), mutexes.end(), std::less());
  mutexes.erase(std::unique(mutexes.begin(), mutexes.end()), mutexes.end());

  cpu.with([&](Context& context) {
    std::vector<std::unique_lock<std::mutex>> locks;
    locks.reserve(mutexes.size());
    for (std::mutex* mutex : mutexes) locks.emplace_back(*mutex);
    attend(context, in, batch, out, options);
  });
}

Index cached_value_dim(std::span<const HeldLayer> layers) {
  require(!layers.empty(), "v is None, which only a latent cache allows");
  return layers.front().cache->with([](KvCache& cache) { return cache.options().value_dim; });
}

std::optional<Alibi> alibi_of(const HeldAlibi* alibi) {
  return alibi ? std::optional(Alibi{alibi->distance, alibi->slopes}) : std::nullopt;
}

SameTensor attend_tensors(Cpu& cpu, const SameTensor& q, const Tensor& k, const std::optional<Tensor>& v,
                          const std::optional<OneOrMany<HeldAngles>>& angles,
                          const std::optional<OneOrMany<HeldLayer>>& cache, const Masks& mask,
                          const std::optional<SameTensor>& out, std::optional<double> scale,
                          std::optional<Type> precision, const std::optional<Tensor>& log_sum_exp,
                          const Angles* query_angles, const HeldAlibi* alibi,
                          const std::optional<RelativePositions>& relative, std::optional<double> soft_cap,
                          const Biases& key_bias, const std::optional<Tensor>& sinks,
                          const HeldNorm* query_norm, const HeldNorm* key_norm) {
  const Borrowed queries(q, "q");
  const KeysAndValues keys(k, v);
  const Qkv in = keys.with(queries.view());
  const std::span<const HeldLayer> layers = cache ? each_of(*cache) : std::span<const HeldLayer>();
  const Outputs outputs(out, log_sum_exp, q,
                        {in.q.tokens(), in.q.heads(), v ? in.v.channels() : cached_value_dim(layers)});
  const HeldAngles none;
  const std::span<const HeldAngles> each_angles = angles ? each_of(*angles) : std::span(&none, 1);

  Loans loans;
  AttendOptions options{.scale = scale,
                        .precision = precision,
                        .log_sum_exp = outputs.log_sum_exp(),
                        .query_angles = query_angles,
                        .alibi = alibi_of(alibi),
                        .relative = relative,
                        .soft_cap = soft_cap,
                        .sinks = sinks ? loans.floats(*sinks, "sinks") : std::span<const float>(),
                        .query_norm = norm_of(query_norm),
                        .key_norm = norm_of(key_norm)};
  if (!cache) {
    require(!angles || std::holds_alternative<HeldAngles>(*angles),
            "without a cache, angles must be one Angles: pack a batch with Mask.with_segments()");
    if (const Mask* own = loans.mask(mask, 0, 1, in.q.tokens())) options.mask = *own;
    options.key_bias = loans.key_bias(key_bias, 0, 1);
    const Angles* rotation = each_angles.front().get();
    cpu.with([&](Context& context) {
      rotation ? attend(context, in, *rotation, outputs.view(), options)
               : attend(context, in, outputs.view(), options);
    });
    return outputs.tensor();
  }

  const Index count = std::ssize(layers);
  require(std::ssize(each_angles) == count, "there are {} angles for {} caches, but each cache needs its own",
          angles ? each_angles.size() : 0, count);
  std::vector<BatchEntry> batch;
  for (Index index = 0; index < count; ++index) {
    const Angles* own = each_angles[index].get();
    require(own || count == 1, "every entry of a batch needs angles, which count its tokens");
    batch.push_back({own, layers[index].layer(),
                     loans.mask(mask, index, count, count == 1 ? in.q.tokens() : own->tokens()),
                     loans.key_bias(key_bias, index, count), in.k.tokens()});
  }
  attend_cached(cpu, in, batch, layers, outputs.view(), options);
  return outputs.tensor();
}

SameTensor attend_batch(Cpu& cpu, const SameTensor& q, const Tensor& k, const Tensor& v, const Masks& mask,
                        std::optional<double> scale, std::optional<Type> precision,
                        std::optional<double> soft_cap, const std::optional<Tensor>& sinks) {
  const Borrowed queries(q, "q"), keys(k, "k"), values(v, "v");
  const Qkv first{queries.sequence(0), keys.sequence(0), values.sequence(0)};
  const Shape shape{first.q.tokens(), first.q.heads(), first.v.channels()};
  const Index count = queries.size(0) == 1 ? keys.size(0) : queries.size(0);
  require(keys.size(0) == values.size(0) && (keys.size(0) == count || keys.size(0) == 1),
          "q, k and v have batches of {}, {} and {}, which must agree or be 1", queries.size(0), keys.size(0),
          values.size(0));
  auto result =
      nb::borrow<SameTensor>(empty_like(q, nb::make_tuple(count, shape.tokens, shape.heads, shape.channels)));
  const Borrowed out(result, "out");
  Loans loans;
  AttendOptions options{.scale = scale, .precision = precision, .soft_cap = soft_cap};
  if (sinks) options.sinks = loans.floats(*sinks, "sinks");
  for (Index index = 0; index < count; ++index) {
    const Mask* own = loans.mask(mask, index, count, shape.tokens);
    options.mask = own ? *own : Mask();
    const Qkv in{queries.sequence(index), keys.sequence(index), values.sequence(index)};
    const View rows = out.sequence(index, true);
    cpu.with([&](Context& context) { attend(context, in, rows, options); });
  }
  return result;
}

void append_tensors(Cpu& cpu, const Tensor& k, const std::optional<Tensor>& v, const Angles* angles,
                    const HeldLayer& cache, const HeldNorm* key_norm) {
  const KeysAndValues keys(k, v);
  const Qkv in = keys.with({});
  const BatchEntry entry{.angles = angles, .cache = cache.layer(), .tokens = in.k.tokens()};
  attend_cached(cpu, in, {&entry, 1}, {&cache, 1}, {}, {.key_norm = norm_of(key_norm)});
}

/// The caller's pools of keys and values.
class HeldPools {
 public:
  HeldPools(const Tensor& k, const Tensor& v, Borrowed::Access access)
      : k_(k, "k_cache", access), v_(v, "v_cache", access) {}

  PagedCache cache() const {
    const PagedCache cache{k_.first_block(), v_.first_block(), k_.size(0), k_.block_stride(),
                           v_.block_stride()};
    require(v_.size(0) == cache.blocks, "k_cache has {} blocks, but v_cache {}", cache.blocks, v_.size(0));
    return cache;
  }

 private:
  Borrowed k_, v_;
};

void append_paged(Cpu& cpu, const Tensor& k, const std::optional<Tensor>& v, const Angles* angles,
                  const Tensor& k_cache, const Tensor& v_cache, const Tensor& slots,
                  const HeldNorm* key_norm) {
  const KeysAndValues keys(k, v);
  const HeldPools pools(k_cache, v_cache, Borrowed::kWrite);
  const Borrowed held_slots(slots, "slots");
  const Qkv in = keys.with({});
  const PagedCache cache = pools.cache();
  const std::span<const std::int64_t> mapping = held_slots.list<std::int64_t>();
  const AppendOptions options{norm_of(key_norm)};
  cpu.with([&](Context& context) {
    angles ? append(context, in.k, in.v, *angles, cache, mapping, options)
           : append(context, in.k, in.v, cache, mapping, options);
  });
}

SameTensor attend_paged(Cpu& cpu, const SameTensor& q, const Angles* angles, const Tensor& k_cache,
                        const Tensor& v_cache, const Tensor& block_tables, const std::vector<Index>& keys,
                        const std::optional<std::vector<Index>>& queries, const Masks& mask,
                        const std::optional<SameTensor>& out, std::optional<double> scale,
                        std::optional<Type> precision, const std::optional<Tensor>& log_sum_exp,
                        const HeldAlibi* alibi, std::optional<double> soft_cap, const Biases& key_bias,
                        const std::optional<Tensor>& sinks, const HeldNorm* query_norm,
                        const std::optional<std::vector<Coordinates>>& coordinates) {
  const Borrowed held_q(q, "q"), tables(block_tables, "block_tables");
  const HeldPools pools(k_cache, v_cache, Borrowed::kRead);
  const View in = held_q.view();
  const PagedCache cache = pools.cache();
  const Outputs outputs(out, log_sum_exp, q, {in.tokens(), in.heads(), cache.v.channels()});
  const Index count = std::ssize(keys);
  require((!queries || std::ssize(*queries) == count) && (!coordinates || std::ssize(*coordinates) == count),
          "queries and coordinates need an item for each of the {} sequences", count);

  Loans loans;
  std::vector<PagedSequence> batch;
  for (Index index = 0; index < count; ++index) {
    const Index own = queries ? (*queries)[index] : 1;
    batch.push_back({tables.block_table(index, count), keys[index], own, loans.mask(mask, index, count, own),
                     loans.key_bias(key_bias, index, count)});
    if (!coordinates) continue;
    const Coordinates& of_keys = (*coordinates)[index];
    require(of_keys.rows() == keys[index],
            "the coordinates of sequence {} have {} rows, but need one for each of its {} keys", index,
            of_keys.rows(), keys[index]);
    batch.back().coordinates = std::span(of_keys.data(), of_keys.size());
  }
  const AttendOptions options{.scale = scale,
                              .precision = precision,
                              .log_sum_exp = outputs.log_sum_exp(),
                              .alibi = alibi_of(alibi),
                              .soft_cap = soft_cap,
                              .sinks = sinks ? loans.floats(*sinks, "sinks") : std::span<const float>(),
                              .query_norm = norm_of(query_norm)};
  cpu.with([&](Context& context) {
    angles ? attend(context, in, *angles, cache, batch, outputs.view(), options)
           : attend(context, in, cache, batch, outputs.view(), options);
  });
  return outputs.tensor();
}

SameTensor merge_tensors(Cpu& cpu, const std::vector<std::pair<SameTensor, Tensor>>& parts,
                         const std::optional<SameTensor>& out, const std::optional<Tensor>& log_sum_exp) {
  require(!parts.empty(), "merge needs at least one part");
  std::vector<Borrowed> held;
  std::vector<Partial> partials;
  for (const auto& [part, sums] : parts) {
    const View view = held.emplace_back(part, "a part").view();
    partials.push_back({view, held.emplace_back(sums, "a part's log_sum_exp").rows_of(view.shape())});
  }
  const Outputs outputs(out, log_sum_exp, parts.front().first, partials.front().out.shape());
  cpu.with([&](Context& context) { merge(context, partials, outputs.view(), outputs.log_sum_exp()); });
  return outputs.tensor();
}

template <void (*kRotate)(Context&, const Angles&, View)>
void rotate_tensor(Cpu& cpu, const Angles& angles, const Tensor& x) {
  const Borrowed held(x, "x", Borrowed::kWrite);
  const View view = held.view();
  cpu.with([&](Context& context) { kRotate(context, angles, view); });
}

}  // namespace

void bind_attention(nb::module_& module) {
  module.def("attend", &attend_tensors, "cpu"_a, "q"_a, "k"_a, "v"_a.none(), "angles"_a = nb::none(),
             "cache"_a = nb::none(), nb::kw_only(), "mask"_a = nb::none(), "out"_a = nb::none(),
             "scale"_a = nb::none(), "precision"_a = nb::none(), "log_sum_exp"_a = nb::none(),
             "query_angles"_a = nb::none(), "alibi"_a = nb::none(), "relative"_a = nb::none(),
             "soft_cap"_a = nb::none(), "key_bias"_a = nb::none(), "sinks"_a = nb::none(),
             "query_norm"_a = nb::none(), "key_norm"_a = nb::none(),
             "softmax(scale rotate(q) rotate(k)^T) v, on unrotated [token, head, channel] tensors.\n\n"
             "With a cache, appends k and v and attends over all that the layer holds. Lists of angles and\n"
             "caches serve a batch, whose new tokens follow each other; `mask` and `key_bias` may then be "
             "lists too.\n"
             "Without angles nothing is rotated. Returns `out`, or a new tensor like q.");
  module.def(
      "attend_batch", &attend_batch, "cpu"_a, "q"_a, "k"_a, "v"_a, "mask"_a = nb::none(),
      "scale"_a = nb::none(), "precision"_a = nb::none(), "soft_cap"_a = nb::none(), "sinks"_a = nb::none(),
      "attend() with no rotation, on [batch, head, token, channel] tensors as PyTorch's SDPA takes them.\n\n"
      "Returns a new [batch, token, head, channel] tensor. `mask` may be a list, with one for each "
      "sequence.");
  module.def("append", &append_tensors, "cpu"_a, "k"_a, "v"_a.none(), "angles"_a.none(), "cache"_a,
             nb::kw_only(), "key_norm"_a = nb::none(),
             "Adds keys and values to a cache's layer, without attending.");
  module.def(
      "append_paged", &append_paged, "cpu"_a, "k"_a, "v"_a.none(), "angles"_a.none(), "k_cache"_a,
      "v_cache"_a, "slots"_a, nb::kw_only(), "key_norm"_a = nb::none(),
      "Rotates keys, and writes them and their values into your own [block, token, head, channel] caches.\n\n"
      "`slots` has an int64 for each token: block x block size + offset, or -1 to skip it.");
  module.def("attend_paged", &attend_paged, "cpu"_a, "q"_a, "angles"_a.none(), "k_cache"_a, "v_cache"_a,
             "block_tables"_a, "keys"_a, "queries"_a = nb::none(), nb::kw_only(), "mask"_a = nb::none(),
             "out"_a = nb::none(), "scale"_a = nb::none(), "precision"_a = nb::none(),
             "log_sum_exp"_a = nb::none(), "alibi"_a = nb::none(), "soft_cap"_a = nb::none(),
             "key_bias"_a = nb::none(), "sinks"_a = nb::none(), "query_norm"_a = nb::none(),
             "coordinates"_a = nb::none(),
             "Attention over your own caches, read in place. `block_tables` is int32 [sequence, block].\n\n"
             "`keys` and `queries` count each sequence's tokens in the caches and in q; by default it has "
             "one query.");
  module.def("merge", &merge_tensors, "cpu"_a, "parts"_a, nb::kw_only(), "out"_a = nb::none(),
             "log_sum_exp"_a = nb::none(),
             "Joins the (out, log_sum_exp) of disjoint shares of the keys into the result for all of them.");
  module.def("rotate", &rotate_tensor<rotate>, "cpu"_a, "angles"_a, "x"_a,
             "Rotates queries or keys in place, for callers who have their own attention.");
  module.def("unrotate", &rotate_tensor<unrotate>, "cpu"_a, "angles"_a, "x"_a,
             "Undoes rotate(), gain included.");
}

}  // namespace polyrope::python
