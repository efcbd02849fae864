#include "attention/case.h"
#include "attention/host_cache.h"
#include "cache/allocations.h"

namespace polyrope::testing {
namespace {

class Paged : public ::testing::Test {
 protected:
  /// Fills a sequence with a Case's keys.
  std::vector<std::int32_t> fill(const Case& test) {
    std::vector<std::int32_t> table;
    append(cpu, test.k, test.v, test.angles, host.cache, host.slots(table, {0, test.sizes.keys}));
    return table;
  }

  static Angles query_angles(const Case& test) {
    return three_axes(32).angles(test.angles.coordinates().bottomRows(test.sizes.queries));
  }

  Context cpu{{.threads = 2, .always_onednn = kAlwaysOneDnn}};
  HostCache host{{16, 2, 32}, 32, 90, Type::kF32};
};

TEST_F(Paged, GivesEachOfARaggedBatchItsOwnMaskAndTheBitsThatItWouldGetAlone) {
  const std::vector<Case> tests{Case({.keys = 600, .queries = 1}), Case({.keys = 90, .queries = 70}),
                                Case({.keys = 5, .queries = 0}), Case({.keys = 33, .queries = 3})};
  const Mask sliding = Mask::sliding({.recent = 20}), none = Mask::none();
  const Mask* masks[] = {&sliding, nullptr, nullptr, &none};
  const reference::Sees sees[] = {[](Index slot, Index key) { return slot - key < 20; }, sees_past, sees_past,
                                  sees_all};
  std::vector<std::vector<std::int32_t>> tables;
  std::vector<PagedSequence> batch;
  reference::Matrix q(74, 4 * 32), alone = q;
  Coordinates coordinates(74, 3);
  for (Index index = 0, first = 0; index < 4; first += tests[index++].sizes.queries) {
    const Case& test = tests[index];
    const Index count = test.sizes.queries;
    batch.push_back({tables.emplace_back(fill(test)), test.sizes.keys, count, masks[index]});
    const Tensor out = test.blank_out();
    attend(cpu, test.q, query_angles(test), host.cache, {&batch.back(), 1}, out, {.mask = Mask::causal()});
    if (count == 0) continue;
    EXPECT_LT(reference::error(out.values(), test.expected(sees[index]).out), 1e-5);
    q.middleRows(first, count) = test.q.values();
    alone.middleRows(first, count) = out.values();
    coordinates.middleRows(first, count) = query_angles(test).coordinates();
  }
  const Tensor out({74, 4, 32});
  attend(cpu, Tensor(q, 4), three_axes(32).angles(coordinates), host.cache, batch, out,
         {.mask = Mask::causal()});
  EXPECT_EQ(out.values(), alone);
}

TEST_F(Paged, DecodesInPlaceAndAllocatesNothing) {
  const Case test({.keys = 700, .queries = 1});
  const std::vector<std::int32_t> table = fill(test);
  const PagedSequence sequence{table, 700};
  const Angles angles = query_angles(test);
  const std::int64_t slot = table.back() * 16 + 699 % 16;
  const Tensor out = test.blank_out();
  Context alone({.threads = 1});
  const auto allocations_of_a_step = [&] {
    const long before = Allocations::count;
    append(alone, test.k.view().tokens({699, 700}), test.v.view().tokens({699, 700}), angles, host.cache,
           {&slot, 1});
    attend(alone, test.q, angles, host.cache, {&sequence, 1}, out);
    return Allocations::count - before;
  };
  EXPECT_GT(allocations_of_a_step(), 0);
  EXPECT_EQ(allocations_of_a_step(), 0);
  EXPECT_THAT(alone.kernel_calls(), ::testing::ElementsAre(::testing::Key("simd_in_place")));
}

TEST_F(Paged, TakesQueriesAndKeysThatAreRotatedAlready) {
  for (const Index queries : {1, 60}) {
    const Case test({.keys = 150, .queries = queries});
    const reference::Problem rotated = test.problem();
    const Tensor q(rotated.q, 4), k(rotated.k, 2), paged = test.blank_out(), plain = test.blank_out();
    std::vector<std::int32_t> table;
    append(cpu, k, test.v, host.cache, host.slots(table, {0, 150}));
    const PagedSequence sequence{table, 150, queries};
    attend(cpu, q, host.cache, {&sequence, 1}, paged, {.mask = Mask::causal()});
    attend(cpu, {q, k, test.v}, plain, {.mask = Mask::causal()});
    for (const Tensor* out : {&paged, &plain})
      EXPECT_LT(reference::error(out->values(), test.expected(sees_past).out), 1e-5);
  }
}

TEST_F(Paged, NeedsNoBlocksThatHaveLeftTheWindow) {
  for (const Index queries : {1, 70}) {
    const Case test({.keys = 400, .queries = queries});
    std::vector<std::int32_t> table = fill(test);
    std::fill(table.begin() + 1, table.begin() + 19, -1);
    const PagedSequence sequence{table, 400, queries};
    const Tensor out = test.blank_out();
    attend(cpu, test.q, query_angles(test), host.cache, {&sequence, 1}, out,
           {.mask = Mask::sliding({.recent = 27, .sinks = 2})});
    const auto sees = [](Index slot, Index key) { return key <= slot && (slot - key < 27 || key < 2); };
    EXPECT_LT(reference::error(out.values(), test.expected(sees).out), 1e-5);
  }
}

TEST_F(Paged, RefusesFrequenciesThatFollowTheLength) {
  Convention convention = three_axes(32);
  convention.trained_length = 8;
  convention.scaling = Scaling::parse("dynamic:factor=2");
  const Case test({.keys = 30}, convention);
  std::vector<std::int32_t> table;
  const std::vector<std::int64_t> slots = host.slots(table, {0, 30});
  for (const Angles& angles : {test.angles, convention.angles(test.angles.coordinates())})
    EXPECT_THAT([&] { append(cpu, test.k, test.v, angles, host.cache, slots); }, Refuses("one fixed length"));
  EXPECT_NO_THROW(append(cpu, test.k, test.v, convention.angles(test.angles.coordinates(), {.length = 64}),
                         host.cache, slots));
}

TEST_F(Paged, KeepsALatentOnce) {
  const Convention convention{.rotary = {.head_dim = 48, .first_channel = 32}};
  Case test({.keys = 50, .queries = 1, .heads = 4, .key_heads = 1, .width = 48, .value_width = 32},
            convention);
  test.v = Tensor(test.k.values().leftCols(32), 1);
  const Tensor pool({64, 1, 48}), out = test.blank_out();
  const PagedCache cache{pool, pool.view().channels({0, 32})};
  std::vector<std::int64_t> slots(50);
  std::iota(slots.begin(), slots.end(), 0);
  append(cpu, test.k, {}, test.angles, cache, slots);
  const std::int32_t block = 0;
  const PagedSequence sequence{{&block, 1}, 50};
  attend(cpu, test.q, convention.angles(test.angles.coordinates().bottomRows(1)), cache, {&sequence, 1}, out);
  EXPECT_LT(reference::error(out.values(), test.expected(sees_all).out), 1e-5);
}

TEST_F(Paged, RefusesBadInputAndChangesNothing) {
  const Case test({.keys = 3});
  const Tensor before = host.memory(), out = test.blank_out();
  const auto appending = [&](const std::vector<std::int64_t>& slots) {
    return [&, slots] { append(cpu, test.k, test.v, test.angles, host.cache, slots); };
  };
  EXPECT_THAT(appending({0, 1, 1440}), Refuses("slot 1440 is outside"));
  EXPECT_THAT(appending({0, 1, -2}), Refuses("slot -2 is outside"));
  EXPECT_THAT(appending({7, 1, 7}), Refuses("slot 7 is given to two"));
  EXPECT_THAT(appending({0, 1}), Refuses("2 slots for 3"));
  appending({-1, -1, -1})();
  const std::int64_t slots[] = {0, 1, 2};
  EXPECT_THAT([&] { append(cpu, test.k, test.v, test.angles, {host.cache.k, host.cache.k}, slots); },
              Refuses("v must be left empty"));
  EXPECT_THAT([&] { append(cpu, test.k, test.v, test.angles, {host.cache.k, host.cache.v, 2, 64}, slots); },
              Refuses("block 0 overlaps block 1"));

  const auto attending = [&](const std::vector<std::int32_t>& table, Index keys, Index queries,
                             const Mask& mask = Mask::causal()) {
    return [&, table, keys, queries, mask] {
      const PagedSequence sequence{table, keys, queries};
      attend(cpu, test.q, test.angles, host.cache, {&sequence, 1}, out, {.mask = mask});
    };
  };
  EXPECT_THAT(attending({0, 90}, 17, 3), Refuses("names block 90"));
  EXPECT_THAT(attending({-1}, 3, 3), Refuses("names block -1"));
  EXPECT_THAT(attending({0}, 17, 3), Refuses("only 1 blocks of 16"));
  EXPECT_THAT(attending({0}, 2, 3), Refuses("must count the new tokens"));
  EXPECT_THAT(attending({0}, 9, 2), Refuses("the sequences have 2 queries"));
  EXPECT_THAT(attending({0}, 9, 4), Refuses("more queries"));
  EXPECT_THAT(attending({0}, 9, 3, Mask()), Refuses("no mask stated"));
  EXPECT_THAT(attending({0}, 9, 3, Mask::none().with_reach({1, 1, 1})), Refuses("the keys' coordinates"));
  const std::int32_t block = 0;
  const PagedSequence sequence{{&block, 1}, 9, 3};
  EXPECT_THAT(
      [&] {
        attend(cpu, test.q, host.cache, {&sequence, 1}, View(host.cache.k.data(), Type::kF32, {3, 4, 32}),
               {.mask = Mask::causal()});
      },
      Refuses("out overlaps the cache's k"));
  EXPECT_TRUE(host.memory() == before);
  EXPECT_TRUE(out == test.blank_out());
}

}  // namespace
}  // namespace polyrope::testing
