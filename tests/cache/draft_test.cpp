// Draft trees, batches whose entries differ, and caches that rotate nothing.
#include "cache/mirror.h"
#include "support/scratch_folder.h"

namespace polyrope::testing {
namespace {

TEST_P(CacheOfType, AcceptsOnePathOfEachDraftTreeAsIfItAloneHadCome) {
  convention.placement.text_stride = 0.5;
  Mirror mirror(convention, options);
  mirror.append(random, image({.rows = 13, .columns = 17}));
  Sequence straight = mirror.cache.sequence();
  for (int round = 0; round < 25; ++round) {
    std::vector<Index> parents(1 + random() % 9);
    for (Index node = 0; node < std::ssize(parents); ++node)
      parents[node] = static_cast<Index>(random() % (node + 1)) - 1;
    const Index last = static_cast<Index>(random() % (parents.size() + 1)) - 1;
    Sequence drafted = mirror.cache.sequence();
    const Angles angles = drafted.angles(drafted.add_tree(parents));
    const Tokens tokens(random, std::ssize(parents), options);
    const Tensor out = tokens.blank_out();
    for (Index layer = 0; layer < options.layers; ++layer)
      attend(test_cpu(), tokens.all(), angles, mirror.cache.layer(layer), out,
             {.mask = Mask::causal().with_tree(parents)});
    mirror.cache.accept(parents, last);
    drafted.accept(parents, last);

    std::vector<Index> path;
    for (Index node = last; node >= 0; node = parents[node]) path.insert(path.begin(), node);
    const Span slots = straight.add(text(std::ssize(path)));
    mirror.remember(tokens.k.values()(path, Eigen::all), tokens.v.values()(path, Eigen::all),
                    straight.coordinates().bottomRows(slots.size()));
    for (const Sequence* sequence : {&mirror.cache.sequence(), static_cast<const Sequence*>(&drafted)}) {
      ASSERT_EQ(sequence->coordinates(), straight.coordinates());
      ASSERT_EQ(sequence->cursor(), straight.cursor());
    }
    if (round % 4 != 0) continue;
    straight.add(text(1));
    ASSERT_LT(mirror.append(random, text(1)), tolerance(GetParam()));
  }
  // The accepted tokens are ordinary text: they can be reused as a prefix, and placed again.
  EXPECT_TRUE(mirror.cache.fork().rewind(straight.tokens()));
  mirror.cache.remove({0, 221}, Gap::kClose);
  straight.remove({0, 221}, Gap::kClose);
  EXPECT_EQ(mirror.cache.sequence().coordinates(), straight.coordinates());
}

TEST(DraftTree, IsRefusedWithNothingChangedIfItDoesNotFit) {
  std::mt19937 random(1);
  Mirror mirror(three_axes(32), kSmallCache);
  mirror.append(random, text(3));
  const reference::Matrix before = probe(mirror.cache);
  const auto accepting = [&](const std::vector<Index>& parents, Index last) {
    return [&, parents, last] { mirror.cache.accept(parents, last); };
  };
  EXPECT_THAT(accepting({1, 0}, 0), Refuses("cycle"));
  EXPECT_THAT(accepting({-1, 0}, 2), Refuses("ends at node 2"));
  EXPECT_THAT(accepting({-1, 0, 0, 0}, 0), Refuses("only 3 tokens"));
  EXPECT_THAT(accepting({1, -1}, 0), Refuses("before its parent"));
  EXPECT_EQ(probe(mirror.cache), before);
}

TEST(CacheBatch, GivesEachEntryItsOwnMaskAndBiasWithOrWithoutAngles) {
  std::mt19937 random(2);
  const Tokens tokens(random, 12, kSmallCache);
  KvCache rotating(three_axes(32), kSmallCache), plain(kSmallCache);
  const Angles angles = angles_after(rotating, text(5));
  const Mask window = Mask::sliding({.recent = 2});
  const std::vector<float> bias{0, 1, 2, 3, -1, -2, 0.5F};
  const BatchEntry batch[] = {{&angles, rotating.layer(0), &window},
                              {.cache = plain.layer(0), .key_bias = bias, .tokens = 7}};
  const Tensor out = tokens.blank_out(), wanted = tokens.blank_out();
  attend(test_cpu(), tokens.all(), batch, out, {.mask = Mask::causal()});
  attend(test_cpu(), tokens.part({0, 5}), angles, wanted.view().tokens({0, 5}), {.mask = window});
  attend(test_cpu(), tokens.part({5, 12}), wanted.view().tokens({5, 12}),
         {.mask = Mask::causal(), .key_bias = bias});
  EXPECT_LT(reference::error(out.values(), wanted.values()), 1e-6);

  plain.truncate(6);
  attend(test_cpu(), tokens.part({11, 12}), plain.layer(0), out.view().tokens({11, 12}), {.key_bias = bias});
  EXPECT_LT(reference::error(out.values(), wanted.values()), 1e-6);
  EXPECT_THAT([&] { append(test_cpu(), tokens.k, tokens.v, rotating.layer(0)); }, Refuses("needs angles"));
  EXPECT_THAT(
      [&] {
        attend(test_cpu(), tokens.all(), plain.layer(0), out, {.mask = Mask::causal().with_reach({2})});
      },
      Refuses("needs angles"));

  const ScratchFolder folder;
  plain.save(folder / "cache");
  EXPECT_EQ(probe(KvCache::load(folder / "cache")), probe(plain));
}

}  // namespace
}  // namespace polyrope::testing
