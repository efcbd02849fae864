// The calls that do the work. Each borrows its tensors with the GIL, and then computes without it.
#include <algorithm>

#include "base/require.h"
#include "bindings/python/context.h"
#include "bindings/python/options.h"
#include "polyrope/rotate.h"

namespace polyrope::python {
namespace {

/// Shares ownership, since another thread may empty the Python list that the angles came in.
using HeldAngles = std::shared_ptr<const Angles>;

template <class T>
using OneOrMany = std::variant<T, std::vector<T>>;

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
      : tensor_(nb::borrow<SameTensor>(out ? nb::object(*out) : empty_like(model, shape))),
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
void attend_cached(Cpu& cpu, const Qkv& in, std::span<const HeldAngles> angles,
                   std::span<const HeldLayer> layers, View out, const AttendOptions& options) {
  require(angles.size() == layers.size(), "there are {} angles for {} caches, but each cache needs its own",
          angles.size(), layers.size());
  std::vector<BatchEntry> batch;
  std::vector<std::mutex*> mutexes;
  for (std::size_t index = 0; index < layers.size(); ++index) {
    batch.push_back({angles[index].get(), layers[index].layer()});
    mutexes.push_back(&layers[index].cache->mutex);
  }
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

SameTensor attend_tensors(Cpu& cpu, const SameTensor& q, const Tensor& k, const std::optional<Tensor>& v,
                          const OneOrMany<HeldAngles>& angles,
                          const std::optional<OneOrMany<HeldLayer>>& cache, const HeldMask* mask,
                          const std::optional<SameTensor>& out, std::optional<double> scale,
                          std::optional<Type> precision, const std::optional<Tensor>& log_sum_exp,
                          const Angles* query_angles, const HeldAlibi* alibi,
                          const std::optional<RelativePositions>& relative) {
  const Borrowed queries(q, "q");
  const KeysAndValues keys(k, v);
  const Qkv in = keys.with(queries.view());
  const std::span<const HeldLayer> layers = cache ? each_of(*cache) : std::span<const HeldLayer>();
  const Outputs outputs(out, log_sum_exp, q,
                        {in.q.tokens(), in.q.heads(), v ? in.v.channels() : cached_value_dim(layers)});

  AttendOptions options{.mask = mask ? mask->mask : Mask(),
                        .scale = scale,
                        .precision = precision,
                        .log_sum_exp = outputs.log_sum_exp(),
                        .query_angles = query_angles,
                        .relative = relative};
  if (alibi) options.alibi = Alibi{alibi->distance, alibi->slopes};
  const std::optional<Borrowed> seen = mask ? mask->borrow() : std::nullopt;
  if (seen && layers.size() <= 1) {
    require(seen->size(0) == in.q.tokens(),
            "the dense mask has {} rows, but needs one for each of {} queries", seen->size(0), in.q.tokens());
  }

  if (cache) {
    attend_cached(cpu, in, each_of(angles), layers, outputs.view(), options);
  } else {
    const HeldAngles* one = std::get_if<HeldAngles>(&angles);
    require(one && *one,
            "without a cache, angles must be one Angles: pack a batch with Mask.with_segments()");
    cpu.with([&](Context& context) { attend(context, in, **one, outputs.view(), options); });
  }
  return outputs.tensor();
}

void append_tensors(Cpu& cpu, const Tensor& k, const std::optional<Tensor>& v, const HeldAngles& angles,
                    const HeldLayer& cache) {
  attend_cached(cpu, KeysAndValues(k, v).with({}), {&angles, 1}, {&cache, 1}, {}, {});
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
  module.def(
      "attend", &attend_tensors, "cpu"_a, "q"_a, "k"_a, "v"_a.none(), "angles"_a, "cache"_a = nb::none(),
      nb::kw_only(), "mask"_a = nb::none(), "out"_a = nb::none(), "scale"_a = nb::none(),
      "precision"_a = nb::none(), "log_sum_exp"_a = nb::none(), "query_angles"_a = nb::none(),
      "alibi"_a = nb::none(), "relative"_a = nb::none(),
      "softmax(scale rotate(q) rotate(k)^T) v, on unrotated [token, head, channel] tensors.\n\n"
      "With a cache, appends k and v and attends over all that the layer holds. Lists of angles and\n"
      "caches serve a batch, whose new tokens follow each other. Returns `out`, or a new tensor like q.");
  module.def("append", &append_tensors, "cpu"_a, "k"_a, "v"_a.none(), "angles"_a, "cache"_a,
             "Adds keys and values to a cache's layer, without attending.");
  module.def("merge", &merge_tensors, "cpu"_a, "parts"_a, nb::kw_only(), "out"_a = nb::none(),
             "log_sum_exp"_a = nb::none(),
             "Joins the (out, log_sum_exp) of disjoint shares of the keys into the result for all of them.");
  module.def("rotate", &rotate_tensor<rotate>, "cpu"_a, "angles"_a, "x"_a,
             "Rotates queries or keys in place, for callers who have their own attention.");
  module.def("unrotate", &rotate_tensor<unrotate>, "cpu"_a, "angles"_a, "x"_a,
             "Undoes rotate(), gain included.");
}

}  // namespace polyrope::python
