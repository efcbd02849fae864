// polyrope as a custom operation in a ggml graph, on ggml's threads and its f16 cache. One layer of
// Qwen3-VL-2B's attention reads a prompt with an image and then decodes a token, beside ggml_rope_multi with
// ggml_flash_attn_ext. It fails if the two differ.
// usage: in_ggml [THREADS]
#include <ggml-cpu.h>
#include <ggml.h>
#include <math.h>
#include <polyrope/polyrope.h>
#include <stdio.h>
#include <stdlib.h>

// llama.cpp pads its cache to multiples of 256 tokens, so the prompt and one more token fill this one
// exactly.
enum { kSlots = 1024, kHeads = 16, kKeyHeads = 8, kChannels = 128, kAxes = 3 };

static void check(polyrope_status status) {
  if (status == POLYROPE_OK) return;
  fprintf(stderr, "%s\n", polyrope_last_error());
  exit(EXIT_FAILURE);
}

// The operation.

typedef struct {
  polyrope_context* cpu;
  polyrope_convention* convention;
  polyrope_angles* angles;
  /// The slot of the first new token.
  int64_t first;
} Attention;

typedef struct {
  Attention* attention;
  const struct ggml_tensor* node;
} Call;

// ggml lists its dimensions from the innermost: [channel, head, token].
static polyrope_tensor borrow(const struct ggml_tensor* x) {
  return (polyrope_tensor){.size = sizeof(polyrope_tensor),
                           .data = x->data,
                           .type = x->type == GGML_TYPE_F16 ? POLYROPE_F16 : POLYROPE_F32,
                           .tokens = x->ne[2],
                           .heads = x->ne[1],
                           .channels = x->ne[0],
                           .token_stride = (int64_t)(x->nb[2] / x->nb[0]),
                           .head_stride = (int64_t)(x->nb[1] / x->nb[0])};
}

static polyrope_status attend(void* data) {
  const Attention* attention = ((Call*)data)->attention;
  const struct ggml_tensor* node = ((Call*)data)->node;
  const polyrope_tensor q = borrow(node->src[0]), k = borrow(node->src[1]), v = borrow(node->src[2]);
  const polyrope_tensor key_cache = borrow(node->src[4]), value_cache = borrow(node->src[5]),
                        out = borrow(node);

  // A whole model would make the angles once, for all its layers.
  const polyrope_positions positions = {
      .size = sizeof positions, .data = node->src[3]->data, .axes = kAxes, .tokens = q.tokens};
  check(polyrope_angles_from_positions(attention->angles, attention->convention, &positions,
                                       POLYROPE_ANY_LAYER));

  // ggml's cache is contiguous, which is one block.
  const polyrope_paged_cache cache = {.size = sizeof cache, .k = &key_cache, .v = &value_cache};
  int64_t slots[kSlots];
  for (int64_t token = 0; token < q.tokens; ++token) slots[token] = attention->first + token;
  check(polyrope_paged_append(attention->cpu, &k, &v, attention->angles, &cache, slots, NULL));

  const int32_t block = 0;
  const polyrope_mask causal = {.size = sizeof causal, .causal = true};
  const polyrope_paged_sequence sequence = {.size = sizeof sequence,
                                            .block_table = &block,
                                            .block_count = 1,
                                            .keys = attention->first + q.tokens,
                                            .queries = q.tokens,
                                            .mask = &causal};
  // As fine as ggml's own, which multiplies in f16.
  const polyrope_attend_options options = {.size = sizeof options, .precision = POLYROPE_BF16};
  return polyrope_paged_attend(attention->cpu, &q, attention->angles, &cache, &sequence, 1, &out, &options);
}

// ggml calls this on each of its threads.
static void operation(struct ggml_tensor* node, int thread, int threads, void* attention) {
  Call call = {attention, node};
  check(polyrope_context_enter(call.attention->cpu, thread, threads, attend, &call));
}

// The comparison.

typedef struct {
  struct ggml_tensor *q, *k, *v, *positions;
  int64_t first;
} Inputs;

typedef struct {
  struct ggml_tensor *k, *v;
} Cache;

static struct ggml_tensor* random_tensor(struct ggml_context* ggml, int64_t heads, int64_t tokens) {
  static uint32_t state = 1;
  struct ggml_tensor* x = ggml_new_tensor_3d(ggml, GGML_TYPE_F32, kChannels, heads, tokens);
  for (int64_t i = 0; i < ggml_nelements(x); ++i) {
    state = state * 1664525U + 1013904223U;
    ((float*)x->data)[i] = (float)(state >> 8) * 0x1p-22F - 2;
  }
  return x;
}

static Inputs make_inputs(struct ggml_context* ggml, const double* coordinates, int64_t first,
                          int64_t tokens) {
  // ggml takes four rows of positions. It reads the fourth for two pairs that the model gives to t.
  struct ggml_tensor* positions = ggml_new_tensor_1d(ggml, GGML_TYPE_I32, 4 * tokens);
  for (int64_t i = 0; i < 4 * tokens; ++i)
    ((int32_t*)positions->data)[i] = (int32_t)coordinates[(first + i % tokens) * kAxes + i / tokens % kAxes];
  return (Inputs){random_tensor(ggml, kHeads, tokens), random_tensor(ggml, kKeyHeads, tokens),
                  random_tensor(ggml, kKeyHeads, tokens), positions, first};
}

static Cache make_cache(struct ggml_context* ggml) {
  return (Cache){ggml_set_zero(ggml_new_tensor_3d(ggml, GGML_TYPE_F16, kChannels, kKeyHeads, kSlots)),
                 ggml_set_zero(ggml_new_tensor_3d(ggml, GGML_TYPE_F16, kChannels, kKeyHeads, kSlots))};
}

static struct ggml_cgraph* graph_with_polyrope(struct ggml_context* ggml, Inputs in, Cache cache,
                                               Attention* attention) {
  struct ggml_tensor* sources[] = {in.q, in.k, in.v, in.positions, cache.k, cache.v};
  struct ggml_cgraph* graph = ggml_new_graph(ggml);
  ggml_build_forward_expand(graph, ggml_custom_4d(ggml, GGML_TYPE_F32, kChannels, kHeads, in.q->ne[2], 1,
                                                  sources, 6, operation, GGML_N_TASKS_MAX, attention));
  return graph;
}

static struct ggml_tensor* rotated(struct ggml_context* ggml, struct ggml_tensor* x,
                                   struct ggml_tensor* positions) {
  int sections[] = {24, 20, 20, 0};
  return ggml_rope_multi(ggml, x, positions, NULL, kChannels, sections, GGML_ROPE_TYPE_IMROPE, 0, 5e6F, 1, 0,
                         1, 0, 0);
}

static struct ggml_tensor* stored(struct ggml_context* ggml, struct ggml_tensor* x, struct ggml_tensor* cache,
                                  int64_t first) {
  return ggml_cpy(ggml, x, ggml_view_1d(ggml, cache, ggml_nelements(x), (size_t)first * cache->nb[2]));
}

static struct ggml_cgraph* graph_of_ggml(struct ggml_context* ggml, Inputs in, Cache cache) {
  struct ggml_cgraph* graph = ggml_new_graph(ggml);
  ggml_build_forward_expand(graph, stored(ggml, rotated(ggml, in.k, in.positions), cache.k, in.first));
  ggml_build_forward_expand(graph, stored(ggml, in.v, cache.v, in.first));
  struct ggml_tensor* mask = ggml_new_tensor_2d(ggml, GGML_TYPE_F16, kSlots, in.q->ne[2]);
  for (int64_t i = 0; i < ggml_nelements(mask); ++i)
    ((ggml_fp16_t*)mask->data)[i] = ggml_fp32_to_fp16(i % kSlots <= in.first + i / kSlots ? 0 : -INFINITY);
  ggml_build_forward_expand(
      graph, ggml_flash_attn_ext(ggml, ggml_permute(ggml, rotated(ggml, in.q, in.positions), 0, 2, 1, 3),
                                 ggml_permute(ggml, cache.k, 0, 2, 1, 3),
                                 ggml_permute(ggml, cache.v, 0, 2, 1, 3), mask, 1 / sqrtf(kChannels), 0, 0));
  return graph;
}

/// The best of several runs.
static double milliseconds(struct ggml_cgraph* graph, int threads, int runs) {
  struct ggml_threadpool_params parameters = ggml_threadpool_params_default(threads);
  struct ggml_threadpool* pool = ggml_threadpool_new(&parameters);
  struct ggml_cplan plan = ggml_graph_plan(graph, threads, pool);
  plan.work_data = malloc(plan.work_size);
  double best = INFINITY;
  for (int run = 0; run < runs; ++run) {
    const int64_t start = ggml_time_us();
    if (ggml_graph_compute(graph, &plan) != GGML_STATUS_SUCCESS) exit(EXIT_FAILURE);
    best = fmin(best, (double)(ggml_time_us() - start) / 1000);
  }
  free(plan.work_data);
  ggml_threadpool_free(pool);
  return best;
}

static double relative_difference(const struct ggml_tensor* a, const struct ggml_tensor* b) {
  double difference = 0, size = 0;
  for (int64_t i = 0; i < ggml_nelements(a); ++i) {
    const double x = ((const float*)a->data)[i], y = ((const float*)b->data)[i];
    difference += (x - y) * (x - y);
    size += y * y;
  }
  return sqrt(difference / size);
}

int main(int argc, char** argv) {
  const int threads = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 2;
  Attention attention = {0};
  polyrope_sequence* prompt = NULL;
  const double* coordinates = NULL;
  const polyrope_context_options team = {.size = sizeof team, .threads = threads, .team = true};
  check(polyrope_context_create(&team, &attention.cpu));
  check(polyrope_convention_load("qwen3-vl", false, &attention.convention));
  check(polyrope_angles_create(&attention.angles));
  check(polyrope_sequence_create(attention.convention, &prompt));
  check(polyrope_sequence_add_text(prompt, 4));
  check(polyrope_sequence_add_image(prompt, 25, 40));
  check(polyrope_sequence_add_text(prompt, 20));
  check(polyrope_sequence_coordinates(prompt, &coordinates));

  ggml_time_init();
  struct ggml_context* ggml = ggml_init((struct ggml_init_params){.mem_size = 128 << 20});
  const Cache ours = make_cache(ggml), theirs = make_cache(ggml);
  bool equal = true;
  for (int decode = 0; decode < 2; ++decode) {
    attention.first = decode ? kSlots - 1 : 0;
    const Inputs in = make_inputs(ggml, coordinates, attention.first, decode ? 1 : kSlots - 1);
    struct ggml_cgraph* with_polyrope = graph_with_polyrope(ggml, in, ours, &attention);
    struct ggml_cgraph* plain = graph_of_ggml(ggml, in, theirs);
    const int runs = decode ? 200 : 5;
    const double our_time = milliseconds(with_polyrope, threads, runs),
                 their_time = milliseconds(plain, threads, runs);
    const double difference =
        relative_difference(ggml_graph_node(with_polyrope, -1), ggml_graph_node(plain, -1));
    printf("%s: ggml %.2f ms, polyrope %.2f ms, %.1f times as fast; the results differ by %.2f%%\n",
           decode ? "decode" : "prompt", their_time, our_time, their_time / our_time, 100 * difference);
    equal = equal && difference < 0.01;
  }

  ggml_free(ggml);
  polyrope_sequence_free(prompt);
  polyrope_angles_free(attention.angles);
  polyrope_convention_free(attention.convention);
  polyrope_context_free(attention.cpu);
  return equal ? EXIT_SUCCESS : EXIT_FAILURE;
}
