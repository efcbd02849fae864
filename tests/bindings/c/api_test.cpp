// The C API has no logic of its own, so each call must give the bits of the C++ call that it mirrors.
#include <gmock/gmock.h>

#include <memory>
#include <vector>

#include "polyrope/cache.h"
#include "polyrope/polyrope.h"
#include "polyrope/rotate.h"
#include "support/prompts.h"
#include "support/scratch_folder.h"

namespace polyrope::testing {
namespace {

#define EXPECT_OK(call) EXPECT_EQ(call, POLYROPE_OK) << polyrope_last_error()

void expect_bad_input(polyrope_status status, const std::string& cause) {
  EXPECT_EQ(status, POLYROPE_BAD_INPUT) << cause;
  EXPECT_THAT(polyrope_last_error(), ::testing::HasSubstr(cause));
}

class CApi : public ::testing::Test {
 protected:
  static constexpr Index kTokens = 10;

  /// Two heads of 16 channels, as both interfaces take them.
  struct Numbers {
    explicit Numbers(float step = 0) : values(kTokens * 32) {
      for (std::size_t i = 0; i < values.size(); ++i) values[i] = std::sin(step * static_cast<float>(i));
    }

    std::vector<float> values;
    View view{values.data(), {kTokens, 2, 16}};
    polyrope_tensor tensor{
        .size = sizeof tensor, .data = values.data(), .tokens = kTokens, .heads = 2, .channels = 16};
  };

  CApi() {
    EXPECT_OK(polyrope_context_create(nullptr, &context));
    EXPECT_OK(polyrope_convention_from_json(three_axes(16).to_json().c_str(), &convention));
    EXPECT_OK(polyrope_sequence_create(convention, &sequence));
    EXPECT_OK(polyrope_sequence_add_text(sequence, 2));
    EXPECT_OK(polyrope_sequence_add_image(sequence, 2, 3));
    EXPECT_OK(polyrope_sequence_add_text(sequence, 2));
    EXPECT_OK(polyrope_angles_create(&angles));
    EXPECT_OK(polyrope_angles_from_sequence(angles, sequence, 0, kTokens, POLYROPE_ANY_LAYER));
  }
  ~CApi() override {
    polyrope_angles_free(angles);
    polyrope_sequence_free(sequence);
    polyrope_convention_free(convention);
    polyrope_context_free(context);
  }

  polyrope_status attend_with(const polyrope_attend_options* options) {
    return polyrope_attend(context, &q.tensor, &k.tensor, &v.tensor, angles, &out.tensor, options);
  }
  void expect_as_in_cpp(const AttendOptions& options) {
    attend(cpu, {q.view, k.view, v.view}, prompt.angles(), wanted.view, options);
    EXPECT_THAT(out.values, ::testing::Pointwise(::testing::FloatNear(1e-6F), wanted.values));
    std::ranges::fill(out.values, NAN);
  }

  polyrope_context* context = nullptr;
  polyrope_convention* convention = nullptr;
  polyrope_sequence* sequence = nullptr;
  polyrope_angles* angles = nullptr;
  const polyrope_mask causal{.size = sizeof causal, .causal = true};
  Context cpu;
  Sequence prompt = small_prompt(three_axes(16));
  Numbers q{0.7F}, k{1.9F}, v{0.3F}, out, wanted;
};

TEST_F(CApi, PassesEveryOptionOn) {
  const std::int64_t spans[] = {2, 5}, boundaries[] = {0, 1, kTokens}, parents[] = {-1, 0, 0};
  const double reach[] = {4, 3, 4};
  const float bias[kTokens] = {0, 1, -1, 2}, sinks[] = {0.5F, 2}, slopes[] = {0.1F, 0.3F};
  std::vector<float> sums(2 * kTokens), wanted_sums = sums;
  const std::span<const float> weight(v.values.data(), 16), key_weight(k.values.data(), 16);
  const polyrope_norm query_norm{sizeof query_norm, weight.data(), 16, 0.1},
      key_norm{sizeof key_norm, key_weight.data(), 16};
  const polyrope_mask mask{.size = sizeof mask,
                           .window = 4,
                           .window_sinks = 1,
                           .bidirectional = spans,
                           .bidirectional_spans = 1,
                           .boundaries = boundaries,
                           .boundary_count = 3,
                           .parents = parents,
                           .parent_count = 3,
                           .reach = reach,
                           .reach_count = 3};
  polyrope_attend_options options{sizeof options, &mask, 0.4, POLYROPE_F32, 1.5,      bias,
                                  kTokens,        sinks, 2,   &query_norm,  &key_norm};
  options.log_sum_exp = sums.data();
  options.log_sum_exp_count = sums.size();
  EXPECT_OK(attend_with(&options));
  expect_as_in_cpp({.mask = Mask::sliding({4, 1})
                                .with_bidirectional({{2, 5}})
                                .with_segments({0, 1, kTokens})
                                .with_tree(parents)
                                .with_reach({4, 3, 4}),
                    .scale = 0.4,
                    .log_sum_exp = wanted_sums,
                    .soft_cap = 1.5,
                    .key_bias = bias,
                    .sinks = sinks,
                    .query_norm = Norm{.weight = weight, .epsilon = 0.1F},
                    .key_norm = Norm{key_weight}});
  EXPECT_EQ(sums, wanted_sums);

  std::vector<std::uint8_t> seen(kTokens * kTokens, 1);
  seen[13] = 0;
  const polyrope_mask dense{.size = sizeof dense, .dense = seen.data(), .dense_count = seen.size()};
  options = {.size = sizeof options, .mask = &dense, .alibi_slopes = slopes, .alibi_slope_count = 2};
  EXPECT_OK(attend_with(&options));
  expect_as_in_cpp({.mask = Mask::dense(seen), .alibi = Alibi{.slopes = slopes}});
}

TEST_F(CApi, TakesPositionsAsEnginesHoldThem) {
  constexpr Index kStride = kTokens + 3;
  std::vector<std::int32_t> narrow(3 * kTokens);
  std::vector<std::int64_t> wide(3 * kStride);
  const double* coordinates = nullptr;
  EXPECT_OK(polyrope_sequence_coordinates(sequence, &coordinates));
  for (Index i = 0; i < 3 * kTokens; ++i)
    wide[i % 3 * kStride + i / 3] = narrow[i % 3 * kTokens + i / 3] =
        static_cast<std::int32_t>(coordinates[i]);
  rotate(cpu, prompt.angles(), q.view);
  for (const polyrope_positions& positions :
       {polyrope_positions{sizeof(polyrope_positions), narrow.data(), POLYROPE_INT32, 3, kTokens},
        polyrope_positions{sizeof(polyrope_positions), wide.data(), POLYROPE_INT64, 3, kTokens, kStride},
        polyrope_positions{sizeof(polyrope_positions), coordinates, POLYROPE_F64, 3, kTokens}}) {
    const Numbers x(0.7F);
    EXPECT_OK(polyrope_angles_from_positions(angles, convention, &positions, POLYROPE_ANY_LAYER));
    EXPECT_OK(polyrope_rotate(context, angles, &x.tensor));
    EXPECT_EQ(x.values, q.values);
  }
}

TEST_F(CApi, AttendsThroughEitherCache) {
  const Numbers keys, values;
  polyrope_tensor key_block = keys.tensor, value_block = values.tensor;
  key_block.tokens = value_block.tokens = 5;
  const polyrope_paged_cache paged{sizeof paged, &key_block, &value_block, 2};
  const std::int32_t table[] = {1, 0};
  const std::int64_t slots[] = {5, 6, 7, 8, 9, 0, 1, 2, 3, 4};
  const polyrope_paged_sequence all{sizeof all, table, 2, kTokens, kTokens, &causal};
  EXPECT_OK(polyrope_paged_append(context, &k.tensor, &v.tensor, angles, &paged, slots, nullptr));
  EXPECT_OK(polyrope_paged_attend(context, &q.tensor, angles, &paged, &all, 1, &out.tensor, nullptr));
  expect_as_in_cpp({.mask = Mask::causal()});

  polyrope_cache *cache = nullptr, *loaded = nullptr;
  const polyrope_cache_options options{.size = sizeof options, .heads = 2, .head_dim = 16};
  EXPECT_OK(polyrope_cache_create(convention, &options, &cache));
  const polyrope_batch_entry entry{.size = sizeof entry, .cache = cache, .angles = angles, .mask = &causal};
  EXPECT_OK(polyrope_cache_attend(context, &q.tensor, &k.tensor, &v.tensor, &entry, 1, &out.tensor, nullptr));
  expect_as_in_cpp({.mask = Mask::causal()});

  const ScratchFolder folder;
  const std::string file = folder / "cache";
  polyrope_sequence* shortened = nullptr;
  double cursor = 0;
  EXPECT_OK(polyrope_cache_remove(cache, 2, 8, true));
  EXPECT_OK(polyrope_cache_save(cache, file.c_str()));
  EXPECT_OK(polyrope_cache_load(file.c_str(), convention, &loaded));
  EXPECT_OK(polyrope_cache_sequence(loaded, &shortened));
  EXPECT_OK(polyrope_sequence_cursor(shortened, &cursor));
  EXPECT_EQ(cursor, 4);
  polyrope_sequence_free(shortened);
  for (polyrope_cache* each : {cache, loaded}) polyrope_cache_free(each);
}

TEST_F(CApi, DefaultsEachStrideAndMergesParts) {
  q.tensor.token_stride = 32;
  std::vector<float> sums(2 * kTokens);
  const polyrope_attend_options options{
      .size = sizeof options, .log_sum_exp = sums.data(), .log_sum_exp_count = sums.size()};
  const Numbers part;
  EXPECT_OK(polyrope_attend(context, &q.tensor, &k.tensor, &v.tensor, angles, &part.tensor, &options));
  const polyrope_tensor parts[] = {part.tensor, part.tensor};
  const float* each_sums[] = {sums.data(), sums.data()};
  EXPECT_OK(polyrope_merge(context, parts, each_sums, 2, &out.tensor, nullptr));
  expect_as_in_cpp({});
  k.tensor.head_stride = 16;
  expect_bad_input(attend_with(nullptr), "needs a token_stride too");
}

TEST_F(CApi, RunsOnTheHostsPool) {
  int runs = 0;
  const auto run = [](void* pool, std::int64_t count, polyrope_task task, void* data) {
    ++*static_cast<int*>(pool);
    while (count-- > 0) task(data, static_cast<std::int32_t>(2 - count % 3), count);
  };
  polyrope_context_options options{.size = sizeof options, .threads = 3, .run = run, .pool = &runs};
  polyrope_context_free(context);
  EXPECT_OK(polyrope_context_create(&options, &context));
  EXPECT_OK(attend_with(nullptr));
  expect_as_in_cpp({});
  EXPECT_GT(runs, 0);
  options.threads = 2;
  polyrope_context_free(context);
  EXPECT_OK(polyrope_context_create(&options, &context));
  expect_bad_input(attend_with(nullptr), "as thread 2");
  const auto work = [](void* /*data*/) { return polyrope_sequence_add_text(nullptr, 1); };
  expect_bad_input(polyrope_context_enter(context, 0, 1, work, nullptr), "not created as a team");

  const polyrope_context_options team{.size = sizeof team, .threads = 2, .team = true};
  polyrope_context_free(context);
  EXPECT_OK(polyrope_context_create(&team, &context));
  expect_bad_input(polyrope_context_enter(context, 1, 2, work, nullptr), "sequence is NULL");
  EXPECT_OK(polyrope_context_enter(context, 0, 2, work, nullptr));
}

TEST_F(CApi, TakesANewerHeadersStructsUnlessTheyAskForMore) {
  struct {
    polyrope_attend_options known;
    std::int64_t newer;
  } options{{.size = sizeof options, .mask = &causal}, 0};
  EXPECT_OK(attend_with(&options.known));
  expect_as_in_cpp({.mask = Mask::causal()});
  options.newer = 1;
  expect_bad_input(attend_with(&options.known), "only a newer polyrope");
  options.known.size = 0;
  expect_bad_input(attend_with(&options.known), "the size of options is 0");
}

TEST_F(CApi, NamesWhatIsNullOrWrongAndChangesNothing) {
  polyrope_convention* other = nullptr;
  expect_bad_input(polyrope_convention_load("no such model", false, &other), "no such model");
  expect_bad_input(polyrope_convention_load(nullptr, false, &other), "source is NULL");
  expect_bad_input(polyrope_convention_load("qwen3-vl", false, nullptr), "new handle is NULL");
  EXPECT_EQ(other, nullptr);
  expect_bad_input(polyrope_attend(nullptr, &q.tensor, &k.tensor, &v.tensor, angles, &out.tensor, nullptr),
                   "context is NULL");
  expect_bad_input(polyrope_attend(context, &q.tensor, nullptr, &v.tensor, angles, &out.tensor, nullptr),
                   "k is NULL");
  expect_bad_input(
      polyrope_cache_attend(context, &q.tensor, &k.tensor, &v.tensor, nullptr, 1, &out.tensor, nullptr),
      "batch is NULL");
  expect_bad_input(polyrope_sequence_add_image(sequence, -2, 3), "-2");
  const polyrope_attend_options options{.size = sizeof options, .sink_count = 2};
  expect_bad_input(attend_with(&options), "sinks is NULL");
  v.tensor.type = 99;
  expect_bad_input(attend_with(nullptr), "v has the type 99");
  v.tensor.type = POLYROPE_F32;
  v.tensor.data = nullptr;
  expect_bad_input(attend_with(nullptr), "v: ");
  std::int64_t tokens = 0;
  EXPECT_OK(polyrope_sequence_tokens(sequence, &tokens));
  EXPECT_EQ(tokens, kTokens);
  EXPECT_EQ(out.values, wanted.values);
}

}  // namespace
}  // namespace polyrope::testing
