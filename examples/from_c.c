// An engine's first steps, in C11: a prompt with an image goes into the engine's own paged cache, and then
// one token is decoded. Build it with
//     cc -std=c11 from_c.c $(pkg-config --cflags --libs polyrope)
#include <polyrope/polyrope.h>
#include <stdio.h>
#include <stdlib.h>

enum { kTokens = 21, kHeads = 4, kKeyHeads = 2, kChannels = 128, kBlocks = 4, kBlockSize = 16 };

static float q[kTokens][kHeads][kChannels], k[kTokens][kKeyHeads][kChannels],
    v[kTokens][kKeyHeads][kChannels];
static float out[kTokens][kHeads][kChannels];
static uint16_t key_pool[kBlocks][kBlockSize][kKeyHeads][kChannels],
    value_pool[kBlocks][kBlockSize][kKeyHeads][kChannels];
static const int32_t block_table[] = {3, 1};

static void check(polyrope_status status) {
  if (status == POLYROPE_OK) return;
  fprintf(stderr, "%s\n", polyrope_last_error());
  exit(EXIT_FAILURE);
}

static polyrope_tensor tensor(void* data, int32_t type, int64_t tokens, int64_t heads) {
  return (polyrope_tensor){.size = sizeof(polyrope_tensor),
                           .data = data,
                           .type = type,
                           .tokens = tokens,
                           .heads = heads,
                           .channels = kChannels};
}

// One layer's attention for the tokens from `first` up to `end`.
static void step(polyrope_context* cpu, const polyrope_angles* angles, int64_t first, int64_t end) {
  const polyrope_tensor key_block = tensor(key_pool, POLYROPE_F16, kBlockSize, kKeyHeads);
  const polyrope_tensor value_block = tensor(value_pool, POLYROPE_F16, kBlockSize, kKeyHeads);
  const polyrope_paged_cache cache = {
      .size = sizeof cache, .k = &key_block, .v = &value_block, .blocks = kBlocks};

  int64_t slots[kTokens];
  for (int64_t token = first; token < end; ++token)
    slots[token - first] = (int64_t)block_table[token / kBlockSize] * kBlockSize + token % kBlockSize;
  const polyrope_tensor keys = tensor(k[first], POLYROPE_F32, end - first, kKeyHeads);
  const polyrope_tensor values = tensor(v[first], POLYROPE_F32, end - first, kKeyHeads);
  check(polyrope_paged_append(cpu, &keys, &values, angles, &cache, slots, NULL));

  const polyrope_mask causal = {.size = sizeof causal, .causal = true};
  const polyrope_paged_sequence sequence = {.size = sizeof sequence,
                                            .block_table = block_table,
                                            .block_count = 2,
                                            .keys = end,
                                            .queries = end - first,
                                            .mask = &causal};
  const polyrope_tensor queries = tensor(q[first], POLYROPE_F32, end - first, kHeads);
  const polyrope_tensor results = tensor(out[first], POLYROPE_F32, end - first, kHeads);
  check(polyrope_paged_attend(cpu, &queries, angles, &cache, &sequence, 1, &results, NULL));
}

// These stand in for a model's projections.
static void make_up_inputs(void) {
  for (int token = 0; token < kTokens; ++token) {
    for (int channel = 0; channel < kChannels; ++channel) {
      for (int head = 0; head < kHeads; ++head) {
        q[token][head][channel] = (float)((token + channel * (head + 1)) % 7 - 3) / 3;
        k[token][head / 2][channel] = (float)((token * channel + head) % 5 - 2) / 2;
        v[token][head / 2][channel] = (float)token;
      }
    }
  }
}

int main(void) {
  make_up_inputs();
  polyrope_context* cpu = NULL;
  polyrope_convention* convention = NULL;
  polyrope_sequence* prompt = NULL;
  polyrope_angles* angles = NULL;
  check(polyrope_context_create(NULL, &cpu));
  check(polyrope_convention_load("qwen3-vl", false, &convention));
  check(polyrope_sequence_create(convention, &prompt));
  check(polyrope_angles_create(&angles));

  check(polyrope_sequence_add_text(prompt, 5));
  check(polyrope_sequence_add_image(prompt, 3, 4));
  check(polyrope_sequence_add_text(prompt, 3));
  check(polyrope_angles_from_sequence(angles, prompt, 0, kTokens - 1, POLYROPE_ANY_LAYER));
  step(cpu, angles, 0, kTokens - 1);

  // An engine that keeps its own positions gives them as [axes, tokens].
  double cursor = 0;
  check(polyrope_sequence_cursor(prompt, &cursor));
  const int32_t ids[3] = {(int32_t)cursor, (int32_t)cursor, (int32_t)cursor};
  const polyrope_positions positions = {.size = sizeof positions, .data = ids, .axes = 3, .tokens = 1};
  check(polyrope_angles_from_positions(angles, convention, &positions, POLYROPE_ANY_LAYER));
  step(cpu, angles, kTokens - 1, kTokens);
  printf("slot %d has the position %g, and attends to slot %.2f on average\n", kTokens - 1, cursor,
         (double)out[kTokens - 1][0][0]);

  polyrope_angles_free(angles);
  polyrope_sequence_free(prompt);
  polyrope_convention_free(convention);
  polyrope_context_free(cpu);
  return EXIT_SUCCESS;
}
