#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <sstream>

#include "base/sealed_stream.h"
#include "cache/mirror.h"
#include "support/scratch_folder.h"

namespace polyrope::testing {
namespace {

/// A cache with a quantized page, holes and shifts in it.
Mirror edited_mirror(std::mt19937& random, const Convention& convention, const CacheOptions& options) {
  Mirror mirror(convention, options);
  mirror.append(random, text(4));
  mirror.append(random, image({.rows = 15, .columns = 23}));
  mirror.remove({20, 31});
  mirror.remove({270, 273}, Gap::kClose);
  mirror.shift(100, Eigen::RowVector3d(0, 0.5, -2));
  mirror.append(random, text(3));
  return mirror;
}

TEST_P(CacheOfType, GoesOnWithTheSameBitsAfterALoad) {
  const ScratchFolder folder;
  Mirror mirror = edited_mirror(random, convention, options);
  mirror.cache.save(folder / "cache");
  KvCache loaded = KvCache::load(folder / "cache", convention);
  EXPECT_EQ(loaded.options(), mirror.cache.options());
  EXPECT_EQ(loaded.sequence().coordinates(), mirror.cache.sequence().coordinates());
  EXPECT_FALSE(loaded.rewind(21));

  for (const Index count : {1, 250, 2}) {
    const Tokens tokens(random, count, options);
    const Angles angles = angles_after(loaded, text(count));
    for (Index layer = 0; layer < 2; ++layer) {
      EXPECT_TRUE(feed(loaded, tokens, angles, layer) == feed(mirror.cache, tokens, angles, layer));
    }
  }
}

TEST(CacheFile, DecodesTheSameBitsInANewProcess) {
  // The child runs this test afresh, but only loads.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const ScratchFolder folder;
  const Convention convention = three_axes(32);
  const auto bits_of = [](const reference::Matrix& x) {
    return std::string(reinterpret_cast<const char*>(x.data()), x.size() * sizeof(double));
  };
  if (std::getenv("POLYROPE_TEST_SAVED") == nullptr) {
    std::mt19937 random(1);
    KvCache cache(convention, kSmallCache);
    feed(cache, Tokens(random, 10, kSmallCache), small_prompt(convention).angles());
    cache.save(folder / "cache");
    folder.write("next", bits_of(probe(cache)));
    setenv("POLYROPE_TEST_SAVED", folder.path().c_str(), 1);
  }
  const auto load_and_exit = [&] {
    std::filesystem::remove(folder.path());
    const std::filesystem::path saved = std::getenv("POLYROPE_TEST_SAVED");
    const KvCache cache = KvCache::load(saved / "cache", convention);
    std::_Exit(cache.sequence().cursor() == 7 && bits_of(probe(cache)) == contents_of(saved / "next") ? 0
                                                                                                      : 1);
  };
  EXPECT_EXIT(load_and_exit(), ::testing::ExitedWithCode(0), "");
  unsetenv("POLYROPE_TEST_SAVED");
}

TEST(CacheFile, StaysAsItWasAfterAFullDiskOrAKillDuringASave) {
  const ScratchFolder folder;
  std::mt19937 random(6);
  const std::filesystem::path file = folder.write("cache", "the previous file");
  const Mirror mirror = edited_mirror(random, three_axes(32), kSmallCache);
  // Past this size a write raises SIGXFSZ, or fails if that is ignored.
  const auto save_until_fault = [&](sighandler_t action) {
    const rlimit no_core{0, 0}, size{50'000, 50'000};
    setrlimit(RLIMIT_CORE, &no_core);
    setrlimit(RLIMIT_FSIZE, &size);
    std::signal(SIGXFSZ, action);
    std::_Exit(::testing::Matches(Refuses("cannot write"))([&] { mirror.cache.save(file); }) ? 0 : 1);
  };
  GTEST_FLAG_SET(death_test_style, "fast");  // the child saves this process's cache, on one thread
  EXPECT_EXIT(save_until_fault(SIG_IGN), ::testing::ExitedWithCode(0), "");
  EXPECT_EXIT(save_until_fault(SIG_DFL), ::testing::KilledBySignal(SIGXFSZ), "");
  EXPECT_EQ(contents_of(file), "the previous file");
}

TEST(CacheFile, WithARightChecksumIsStillRefusedForAShiftThatIsNotFinite) {
  const ScratchFolder folder;
  std::mt19937 random(7);
  Mirror mirror(three_axes(32), kSmallCache);
  mirror.append(random, text(3));
  const double shift = 0.123, infinite = HUGE_VAL;
  mirror.shift(1, Eigen::RowVector3d(0, 0, shift));
  mirror.cache.save(folder / "cache");
  std::string body = contents_of(folder / "cache");
  const std::string signature = body.substr(0, 16);
  body = body.substr(16, body.size() - 40);
  body.replace(body.rfind(reinterpret_cast<const char*>(&shift), body.size(), 8), 8,
               reinterpret_cast<const char*>(&infinite), 8);
  std::ostringstream bytes;
  SealedWriter writer(bytes, signature);
  writer.write(std::span(body));
  writer.seal();
  EXPECT_THAT([&] { KvCache::load(folder.write("cache", bytes.str()), three_axes(32)); },
              Refuses("a shift is not finite"));
}

TEST(CacheFile, HoldsNothingOfRemovedTokens) {
  const ScratchFolder folder;
  std::mt19937 random(2);
  Tokens tokens(random, 10, kSmallCache);
  for (const char* name : {"first", "second"}) {
    KvCache cache(three_axes(32), kSmallCache);
    feed(cache, tokens, small_prompt(three_axes(32)).angles());
    cache.remove({2, 8});
    cache.save(folder / name);
    for (const Tensor* x : {&tokens.k, &tokens.v})
      copy(Tensor::random(random, {6, 2, 32}), x->view().tokens({2, 8}));
  }
  EXPECT_EQ(contents_of(folder / "first"), contents_of(folder / "second"));
}

TEST(CacheFile, KeepsAnEmptyCacheAndOneWhoseFrequenciesHaveChanged) {
  const ScratchFolder folder;
  std::mt19937 random(3);
  Convention convention = three_axes(32);
  convention.trained_length = 4;
  Mirror mirror(convention, kSmallCache);
  for (const Index count : {3, 40, 1}) {
    mirror.cache.save(folder / "cache");
    mirror.cache = KvCache::load(folder / "cache", convention);
    EXPECT_LT(mirror.append(random, text(count)), 1e-5);
  }
}

TEST(CacheFile, IsRefusedWithTheCause) {
  const ScratchFolder folder;
  std::mt19937 random(4);
  const Convention convention = three_axes(32);
  edited_mirror(random, convention, kSmallCache).cache.save(folder / "cache");
  const std::string good = contents_of(folder / "cache");
  const auto load = [&](const std::string& bytes) {
    return [&, bytes] { KvCache::load(folder.write("bad", bytes), convention); };
  };

  for (const size_t size : {size_t{0}, size_t{9}, size_t{16}, size_t{45}, good.size() / 2, good.size() - 1}) {
    EXPECT_THAT(load(good.substr(0, size)), Refuses("cut short")) << size;
  }
  for (size_t at = 16; at < good.size(); at += good.size() / 37) {
    std::string flipped = good;
    flipped[at] ^= 4;
    EXPECT_THAT(load(flipped), Refuses("damaged")) << at;
  }
  EXPECT_THAT(load("{\"model_type\": \"llama\"}"), Refuses("not a polyrope cache"));
  EXPECT_THAT([&] { KvCache::load(folder / "missing", convention); }, Refuses("missing"));
  Convention other = convention;
  other.set_sections({8, 4, 4});
  EXPECT_THAT([&] { KvCache::load(folder / "cache", other); }, Refuses("another convention"));
}

TEST(CacheFile, OfFormatOneStillOpens) {
  // Two layers of int8 that format 1 wrote from the tokens below. The file must never be made again.
  const Convention convention = three_axes(6);
  const CacheOptions options{.layers = 2, .head_dim = 6, .value_dim = 4, .type = Type::kInt8};
  const auto wave = [](Index columns, double rate) {
    return reference::Matrix(reference::Matrix::NullaryExpr(270, columns, [=](Index row, Index column) {
      return std::sin(rate * static_cast<double>((row + 1) * (column + 2)));
    }));
  };
  std::mt19937 random(5);
  Tokens tokens(random, 270, options);
  tokens.k = Tensor(wave(6, 0.7), 1);
  tokens.v = Tensor(wave(4, 1.3).array() + 0.25, 1);
  Mirror mirror(convention, options);
  mirror.append(tokens, mixed_prompt(convention, 270).angles());
  mirror.remove({3, 38}, Gap::kClose);

  const double cursor = mirror.cache.sequence().cursor();
  mirror.cache = KvCache::load(POLYROPE_TEST_DATA "/cache/format-1.kv", convention);
  EXPECT_EQ(mirror.cache.sequence().coordinates(), mirror.coordinates);
  EXPECT_EQ(mirror.cache.sequence().cursor(), cursor);
  EXPECT_LT(mirror.append(random, text(5)), tolerance(Type::kInt8));
}

}  // namespace
}  // namespace polyrope::testing
