// Seeded mixes of every option, through each way of holding keys, against the oracle.
#include <cmath>

#include "attention/case.h"
#include "attention/host_cache.h"
#include "polyrope/cache.h"

namespace polyrope::testing {
namespace {

constexpr float kMinusInfinity = -std::numeric_limits<float>::infinity();

/// A Case with options drawn at random.
class Scenario {
 public:
  explicit Scenario(int seed) : random_(seed), test_(draw_sizes()) {
    const Sizes& sizes = test_.sizes;
    if (chance()) soft_cap_ = pick({0.7, 3.0, 30.0});
    if (chance()) key_bias_ = numbers(sizes.keys, 0, 2);
    for (std::size_t key = 3; key < key_bias_.size(); key += 7) key_bias_[key] = kMinusInfinity;
    if (chance()) sinks_ = numbers(sizes.heads, 3, 3);
    if (chance()) query_norm_ = numbers(sizes.width, 1, 0.2F);
    if (chance()) key_norm_ = numbers(sizes.width, 1, 0.2F);
    causal_ = chance() || chance();
    if (causal_ && chance()) window_ = {pick({2, 40, 300}), pick({0, 3})};
    if (chance()) reach_ = {pick({9.0, 60.0, HUGE_VAL}), pick({2.0, 30.0, HUGE_VAL}), pick({3.0, 50.0})};
    parents_.resize(chance() ? std::min<Index>(pick({5, 40}), sizes.keys) : 0);
    for (Index node = 0; node < std::ssize(parents_); ++node)
      parents_[node] = std::max<Index>(node - 1 - static_cast<Index>(random_() % 4), -1);
    wanted_ = expected();
  }

  void expect_right_without_a_cache(Type precision) {
    check(precision, precision, [&](Context& cpu, View out, const AttendOptions& options) {
      attend(cpu, {test_.q, test_.k, test_.v}, test_.angles, out, options);
    });
  }

  void expect_right_in_our_cache(Type type, Type precision) {
    const Sizes& sizes = test_.sizes;
    check(type == Type::kF32 ? precision : type, precision,
          [&](Context& cpu, View out, const AttendOptions& options) {
            KvCache cache(convention(), {.heads = sizes.key_heads,
                                         .head_dim = sizes.width,
                                         .value_dim = sizes.value_width,
                                         .type = type});
            append(cpu, k(past()), v(past()), angles(past()), cache.layer(0), {options.key_norm});
            attend(cpu, {test_.q, k(present()), v(present())}, angles(present()), cache.layer(0), out,
                   options);
          });
  }

  void expect_right_in_the_hosts_cache(Type type, Type precision) {
    const Sizes& sizes = test_.sizes;
    const Index block_size = pick({16, 16, 23, 64, 2000});
    const auto layout = pick({HostCache::kTokenMajor, HostCache::kHeadMajor, HostCache::kKeysBesideValues});
    check(precision == Type::kF32 ? type : precision, precision,
          [&](Context& cpu, View out, AttendOptions options) {
            HostCache host({block_size, sizes.key_heads, sizes.width}, sizes.value_width,
                           sizes.keys / block_size + 2, type, layout);
            std::vector<std::int32_t> table;
            for (const Span tokens : {past(), present()})
              append(cpu, k(tokens), v(tokens), angles(tokens), host.cache, host.slots(table, tokens),
                     {options.key_norm});
            options.key_norm.reset();
            const PagedSequence sequence{
                .block_table = table,
                .keys = sizes.keys,
                .queries = sizes.queries,
                .coordinates = std::span(test_.angles.coordinates().data(), 3 * sizes.keys)};
            attend(cpu, test_.q, angles(present()), host.cache, {&sequence, 1}, out, options);
          });
  }

 private:
  bool chance() { return random_() % 3 == 0; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }
  std::vector<float> numbers(Index count, float mean, float deviation) {
    std::vector<float> values(count);
    std::ranges::generate(values, [&] { return std::normal_distribution(mean, deviation)(random_); });
    return values;
  }

  Sizes draw_sizes() {
    const Index keys = pick({9, 70, 300, 700, 1100}), key_heads = pick({1, 2, 3}),
                width = pick({16, 40, 48, 64});
    return {.keys = keys,
            .queries = std::min<Index>(pick({1, 1, 2, 5, 45, 150}), keys),
            .heads = key_heads * pick({1, 2, 3, 5, 7}),
            .key_heads = key_heads,
            .width = width,
            .value_width = chance() ? 32 : width};
  }

  Convention convention() const { return three_axes(test_.sizes.width); }
  Span past() const { return {0, test_.sizes.keys - test_.sizes.queries}; }
  Span present() const { return {past().end, test_.sizes.keys}; }
  ConstView k(Span tokens) const { return test_.k.view().tokens(tokens); }
  ConstView v(Span tokens) const { return test_.v.view().tokens(tokens); }
  Angles angles(Span tokens) const {
    return convention().angles(test_.angles.coordinates().middleRows(tokens.begin, tokens.size()));
  }

  /// The slots that a query would follow, and its own, if its branch of the tree were the only one.
  std::vector<Index> path_of(Index slot) const {
    const Index first = test_.sizes.keys - std::ssize(parents_);
    std::vector<Index> path(slot < first ? test_.sizes.keys : first);
    std::iota(path.begin(), path.end(), 0);
    for (Index node = slot - first; node >= 0; node = parents_[node])
      path.insert(path.begin() + first, first + node);
    return path;
  }

  std::vector<bool> seen_by(Index slot) const {
    const std::vector<Index> path = path_of(slot);
    const Index own = std::ranges::find(path, slot) - path.begin();
    std::vector<bool> seen(test_.sizes.keys);
    for (Index place = 0; place < (causal_ ? own + 1 : std::ssize(path)); ++place) {
      bool sees = window_.recent == 0 || own - place < window_.recent || place < window_.sinks;
      for (Index axis = 0; axis < std::ssize(reach_); ++axis) {
        const CoordinatesView at = test_.angles.coordinates();
        sees = sees && std::abs(at(slot, axis) - at(path[place], axis)) <= reach_[axis];
      }
      seen[path[place]] = sees;
    }
    return seen;
  }

  reference::Attention expected() const {
    std::vector<std::vector<bool>> seen;
    for (Index slot = present().begin; slot < present().end; ++slot) seen.push_back(seen_by(slot));
    const auto prepared = [&](const Tensor& x, const std::vector<float>& norm) {
      return reference::rotated(reference::normalized(x.values(), norm, kEpsilon), test_.angles.table(),
                                test_.angles.coordinates().bottomRows(x.view().tokens()));
    };
    return reference::attention(
        {.q = prepared(test_.q, query_norm_),
         .k = prepared(test_.k, key_norm_),
         .v = test_.v.values(),
         .heads = test_.sizes.heads,
         .key_heads = test_.sizes.key_heads,
         .sees = [&](Index query, Index key) -> bool { return seen[query][key]; },
         .soft_cap = soft_cap_,
         .sinks = sinks_,
         .bias = [&](Index, Index, Index key) { return key_bias_.empty() ? 0 : key_bias_[key]; }});
  }

  AttendOptions options(Type precision) const {
    Mask mask = window_.recent > 0 ? Mask::sliding(window_) : (causal_ ? Mask::causal() : Mask::none());
    if (!parents_.empty()) mask = mask.with_tree(parents_);
    if (!reach_.empty()) mask = mask.with_reach(reach_);
    const auto norm_of = [](const std::vector<float>& weight) {
      return weight.empty() ? std::nullopt : std::optional(Norm{.weight = weight, .epsilon = kEpsilon});
    };
    return {.mask = mask,
            .precision = precision,
            .soft_cap = soft_cap_,
            .key_bias = key_bias_,
            .sinks = sinks_,
            .query_norm = norm_of(query_norm_),
            .key_norm = norm_of(key_norm_)};
  }

  /// The result is as fine as `coarsest` allows, and has the same bits on any number of threads.
  void check(Type coarsest, Type precision,
             const std::function<void(Context&, View, const AttendOptions&)>& call) {
    static Context alone({.threads = 1, .always_onednn = kAlwaysOneDnn}),
        several({.threads = 3, .always_onednn = kAlwaysOneDnn});
    const Tensor out = test_.blank_out(), again = test_.blank_out();
    TokenMatrix<> sums(test_.sizes.queries, test_.sizes.heads);
    AttendOptions given = options(precision);
    call(alone, again, given);
    given.log_sum_exp = std::span(sums.data(), sums.size());
    call(several, out, given);
    EXPECT_TRUE(out == again);
    const double allowed =
        precision == Type::kInt8 ? kInt8Tolerance : std::max(tolerance(coarsest), tolerance(precision));
    const auto finite = [](const reference::Matrix& x) -> reference::Matrix { return x.cwiseMax(-100); };
    // A mask may leave no key at all, and error() needs something to measure against.
    EXPECT_LE(wanted_.out.isZero(0) ? out.values().norm() : reference::error(out.values(), wanted_.out),
              allowed)
        << name_of(coarsest) << " at a precision of " << name_of(precision);
    EXPECT_LT((finite(sums.cast<double>()) - finite(wanted_.log_sum_exp)).cwiseAbs().maxCoeff(), 3 * allowed);
  }

  static constexpr float kEpsilon = 0.05F;

  std::mt19937 random_;
  Case test_;
  double soft_cap_ = 0;
  std::vector<float> key_bias_, sinks_, query_norm_, key_norm_;
  bool causal_ = false;
  Window window_;
  std::vector<double> reach_;
  std::vector<Index> parents_;
  reference::Attention wanted_;
};

class EveryOption : public ::testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(, EveryOption, ::testing::Range(0, 4));

TEST_P(EveryOption, MatchesTheOracleWhereverTheKeysAre) {
  constexpr int kSeeds = 15;
  constexpr Type kPrecisions[] = {Type::kF32, Type::kBf16, Type::kInt8};
  constexpr Type kStored[] = {Type::kF32, Type::kBf16, Type::kF16, Type::kInt8};
  for (int seed = GetParam() * kSeeds; seed < (GetParam() + 1) * kSeeds; ++seed) {
    SCOPED_TRACE(seed);
    Scenario scenario(seed);
    for (const Type precision : kPrecisions) scenario.expect_right_without_a_cache(precision);
    scenario.expect_right_in_our_cache(Type::kF32, Type::kF32);
    scenario.expect_right_in_our_cache(kStored[seed % 4], kPrecisions[seed % 3]);
    scenario.expect_right_in_the_hosts_cache(Type::kF32, Type::kF32);
    scenario.expect_right_in_the_hosts_cache(kStored[1 + seed % 2], kPrecisions[seed % 3]);
  }
}

TEST(Options, RefuseWhatDoesNotFit) {
  const Case test({.keys = 20});
  const auto with = [&](const AttendOptions& options) { return [&, options] { test.run(options); }; };
  const std::vector<float> three(3, 1), not_numbers(20, NAN);
  EXPECT_THAT(with({.soft_cap = -1}), Refuses("soft_cap is -1"));
  EXPECT_THAT(with({.key_bias = three}), Refuses("each of the 20 keys"));
  EXPECT_THAT(with({.key_bias = not_numbers}), Refuses("key_bias holds NaN"));
  EXPECT_THAT(with({.sinks = three}), Refuses("each of the 4 query heads"));
  EXPECT_THAT(with({.key_norm = Norm{three}}), Refuses("3 weights"));
  EXPECT_THAT(with({.mask = Mask::none().with_reach({1, 2})}), Refuses("each of the 3 axes"));
  EXPECT_THAT([] { Mask::none().with_reach({1, -2, 1}); }, Refuses("a reach is -2"));
  const std::vector<Index> pair{-1, 0}, cycle{-1, 2, 3, 1}, stray{-1, 2}, large(21, -1);
  EXPECT_THAT([&] { Mask::causal().with_tree(cycle); }, Refuses("a cycle: the parents of node 1"));
  EXPECT_THAT([&] { Mask::causal().with_tree(stray); }, Refuses("has the parent 2"));
  EXPECT_THAT(with({.mask = Mask::causal().with_tree(large)}), Refuses("21 nodes"));
  EXPECT_THAT(with({.mask = Mask::causal().with_segments({0, 19, 20}).with_tree(pair)}),
              Refuses("last segment"));
  EXPECT_THAT(with({.mask = Mask::causal().with_tree(pair), .alibi = Alibi{}}), Refuses("in a tree"));
}

TEST(Tree, MayListAChildBeforeItsParent) {
  const std::vector<Index> parents{2, -1, 1, 1};
  Case({.keys = 30}).expect_match(Mask::causal().with_tree(parents), [&](Index slot, Index key) {
    if (slot < 26 || key < 26) return key <= slot;
    Index node = slot - 26;
    while (node >= 0 && node != key - 26) node = parents[node];
    return node >= 0;
  });
}

/// A video's tokens, in reading order or shuffled.
Case video_case(Grid grid, bool shuffled) {
  Case test({.keys = grid.tokens(), .heads = 2, .key_heads = 1, .width = 16});
  std::vector<Index> order(grid.tokens());
  std::iota(order.begin(), order.end(), 0);
  if (shuffled) std::ranges::shuffle(order, test.random);
  Coordinates coordinates(grid.tokens(), 3);
  for (Index token = 0; token < grid.tokens(); ++token) {
    const auto [row, column] = std::div(order[token], grid.columns);
    const auto [step, row_in_step] = std::div(row, grid.rows);
    coordinates.row(token) << 0.1 * static_cast<double>(step), static_cast<double>(row_in_step),
        static_cast<double>(column);
  }
  test.angles = three_axes(16).angles(coordinates);
  return test;
}

TEST(Reach, ComputesOnlyNearbyBlocksWhateverTheOrderOfTheTokens) {
  const std::vector<double> reach{0.1, 1, 2};
  for (const bool shuffled : {false, true}) {
    const Case test = video_case({.rows = 11, .columns = 23, .steps = 6}, shuffled);
    const CoordinatesView at = test.angles.coordinates();
    std::vector<float> bias(at.rows()), sums(2 * at.rows());
    for (Index key = 0; key < at.rows(); ++key) bias[key] = static_cast<float>(key % 5);
    reference::Problem problem = test.problem();
    problem.bias = [&](Index, Index, Index key) { return bias[key]; };
    problem.sees = [&](Index query, Index key) {
      return std::abs(at(query, 0) - at(key, 0)) <= reach[0] &&
             std::abs(at(query, 1) - at(key, 1)) <= reach[1] &&
             std::abs(at(query, 2) - at(key, 2)) <= reach[2];
    };
    const reference::Attention wanted = reference::attention(problem);
    const Tensor out =
        test.run({.mask = Mask::none().with_reach(reach), .log_sum_exp = sums, .key_bias = bias});
    EXPECT_LT(reference::error(out.values(), wanted.out), 1e-5);
    EXPECT_LT(
        reference::error(TokenMatrix<>::Map(sums.data(), at.rows(), 2).cast<double>(), wanted.log_sum_exp),
        1e-5);

    // A value that is NaN reaches every query whose product with it is computed, hidden or not.
    *static_cast<float*>(test.v.view().data(700)) = NAN;
    const reference::Matrix reached = test.run({.mask = Mask::none().with_reach(reach)}).values();
    EXPECT_LT(reached.col(0).array().isNaN().count(), at.rows() / 2);
  }
}

}  // namespace
}  // namespace polyrope::testing
