// The C API, in C11. Each call mirrors the C++ one that its comment names, whose header has the full
// contract.
//
// A call returns a status, and on failure has changed nothing. A handle is freed by its own _free(), which
// also takes NULL. No pointer is kept past a call, except an executor's. Conventions and angles may be shared
// between threads; any other handle has one caller at a time.
//
// Every struct begins with its size, so that later releases can add fields. Zero is each field's default:
//
//     polyrope_attend_options options = {.size = sizeof options, .soft_cap = 50};
#ifndef POLYROPE_POLYROPE_H
#define POLYROPE_POLYROPE_H

// NOLINTBEGIN(modernize-*, readability-identifier-naming, performance-enum-size): this is C
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum polyrope_status {
  POLYROPE_OK = 0,
  POLYROPE_BAD_INPUT = 1,
  POLYROPE_OUT_OF_MEMORY = 2,
  POLYROPE_INTERNAL_ERROR = 3,
} polyrope_status;

/// The cause of this thread's latest failure. The text lasts until its next one.
const char* polyrope_last_error(void);
const char* polyrope_version(void);

/// For fields named `type` or `precision`.
enum {
  POLYROPE_DEFAULT = 0,
  POLYROPE_F32 = 1,
  POLYROPE_BF16 = 2,
  POLYROPE_F16 = 3,
  POLYROPE_INT8 = 4,
  POLYROPE_INT32 = 5,
  POLYROPE_INT64 = 6,
  POLYROPE_F64 = 7,
};

/// For a parameter named `layer`, where all layers rotate alike.
enum { POLYROPE_ANY_LAYER = -1 };

/// A borrowed [token, head, channel] tensor of f32 (the default), bf16 or f16. Strides count elements, and by
/// default heads follow each other, and so do tokens. Inputs are never written to.
typedef struct polyrope_tensor {
  size_t size;
  void* data;
  int32_t type;
  int64_t tokens, heads, channels;
  int64_t token_stride, head_stride;
} polyrope_tensor;

// Threads: context.h and executor.h.

typedef struct polyrope_context polyrope_context;
typedef void (*polyrope_task)(void* task_data, int32_t thread, int64_t index);

typedef struct polyrope_context_options {
  size_t size;
  /// 0: one for each core. With `run` or `team`, the host's count.
  int32_t threads;
  /// The host's threads come in through polyrope_context_enter().
  bool team;
  /// Or its pool calls task(task_data, thread, index) for each index below `count`, and returns when all are
  /// done. `thread` is from 0 to `threads` - 1, and differs between tasks that run at once.
  void (*run)(void* pool, int64_t count, polyrope_task task, void* task_data);
  void* pool;
} polyrope_context_options;

/// `options` may be NULL, here and below.
polyrope_status polyrope_context_create(const polyrope_context_options* options, polyrope_context** context);
void polyrope_context_free(polyrope_context* context);
/// TeamExecutor::enter(). The thread that runs `work` returns its status, and the others POLYROPE_OK.
polyrope_status polyrope_context_enter(polyrope_context* context, int32_t thread, int32_t threads,
                                       polyrope_status (*work)(void* work_data), void* work_data);

// Conventions: convention.h.

typedef struct polyrope_convention polyrope_convention;

/// `source` is a preset's name, a convention's JSON file, a config.json or a checkpoint folder.
polyrope_status polyrope_convention_load(const char* source, bool vision_encoder,
                                         polyrope_convention** convention);
polyrope_status polyrope_convention_from_json(const char* text, polyrope_convention** convention);
void polyrope_convention_free(polyrope_convention* convention);
/// As snprintf(): `length` receives the whole length, and `text` as much as fits, ended by a zero.
polyrope_status polyrope_convention_to_json(const polyrope_convention* convention, char* text,
                                            size_t capacity, size_t* length);
polyrope_status polyrope_convention_set_sections(polyrope_convention* convention, const int32_t* pairs,
                                                 size_t count);
polyrope_status polyrope_convention_axes(const polyrope_convention* convention, int64_t* axes);
polyrope_status polyrope_convention_head_dim(const polyrope_convention* convention, int64_t* head_dim);

// Sequences: sequence.h and segment.h. Grids count tokens, after patch merging.

typedef struct polyrope_sequence polyrope_sequence;

polyrope_status polyrope_sequence_create(const polyrope_convention* convention, polyrope_sequence** sequence);
void polyrope_sequence_free(polyrope_sequence* sequence);
polyrope_status polyrope_sequence_add_text(polyrope_sequence* sequence, int64_t tokens);
polyrope_status polyrope_sequence_add_image(polyrope_sequence* sequence, int64_t rows, int64_t columns);
polyrope_status polyrope_sequence_add_video(polyrope_sequence* sequence, int64_t steps, int64_t rows,
                                            int64_t columns, double seconds_per_step);
polyrope_status polyrope_sequence_add_tree(polyrope_sequence* sequence, const int64_t* parents, size_t count);
polyrope_status polyrope_sequence_accept(polyrope_sequence* sequence, const int64_t* parents, size_t count,
                                         int64_t last);
polyrope_status polyrope_sequence_truncate(polyrope_sequence* sequence, int64_t tokens);
polyrope_status polyrope_sequence_tokens(const polyrope_sequence* sequence, int64_t* tokens);
polyrope_status polyrope_sequence_cursor(const polyrope_sequence* sequence, double* cursor);
/// Points to [token, axis] numbers, which last until the sequence changes.
polyrope_status polyrope_sequence_coordinates(const polyrope_sequence* sequence, const double** coordinates);

// Angles and rotation: angles.h and rotate.h.

typedef struct polyrope_angles polyrope_angles;

/// Positions as engines hold them.
typedef struct polyrope_positions {
  size_t size;
  /// [axes, tokens] in int32 (the default) or int64. Or [tokens, axes] in f64, for fractional coordinates.
  const void* data;
  int32_t type;
  int64_t axes, tokens;
  /// Between the rows of integers. 0: `tokens`.
  int64_t axis_stride;
  /// For a scaling that depends on length. 0: the largest position + 1. A paged cache needs it fixed.
  double length;
} polyrope_positions;

/// Empty at first. Fill them once a forward pass, and share them between layers.
polyrope_status polyrope_angles_create(polyrope_angles** angles);
void polyrope_angles_free(polyrope_angles* angles);
/// Of the slots from `begin` up to `end`.
polyrope_status polyrope_angles_from_sequence(polyrope_angles* angles, const polyrope_sequence* sequence,
                                              int64_t begin, int64_t end, int32_t layer);
polyrope_status polyrope_angles_from_positions(polyrope_angles* angles, const polyrope_convention* convention,
                                               const polyrope_positions* positions, int32_t layer);
polyrope_status polyrope_rotate(polyrope_context* context, const polyrope_angles* angles,
                                const polyrope_tensor* x);
polyrope_status polyrope_unrotate(polyrope_context* context, const polyrope_angles* angles,
                                  const polyrope_tensor* x);

// Attention: mask.h, norm.h and attention.h. Wherever `angles` is NULL, nothing is rotated.

/// All zeros is Mask::none(). An array counts only if its count is not 0.
typedef struct polyrope_mask {
  size_t size;
  bool causal;
  /// A sliding window, which is causal.
  int64_t window, window_sinks;
  /// [query, key] bytes, in place of the above.
  const uint8_t* dense;
  size_t dense_count;
  /// A begin and an end for each span.
  const int64_t* bidirectional;
  size_t bidirectional_spans;
  const int64_t* boundaries;
  size_t boundary_count;
  const int64_t* parents;
  size_t parent_count;
  const double* reach;
  size_t reach_count;
} polyrope_mask;

/// An RMS norm.
typedef struct polyrope_norm {
  size_t size;
  const float* weight;
  size_t channels;
  /// 0: 1e-6.
  double epsilon;
} polyrope_norm;

typedef struct polyrope_attend_options {
  size_t size;
  const polyrope_mask* mask;
  /// 0: the convention's score gain / sqrt(channels).
  double scale;
  int32_t precision;
  /// 0: the convention's. Negative: none.
  double soft_cap;
  const float* key_bias;
  size_t key_bias_count;
  const float* sinks;
  size_t sink_count;
  const polyrope_norm* query_norm;
  const polyrope_norm* key_norm;
  /// ALiBi, with a slope for each query head.
  const float* alibi_slopes;
  size_t alibi_slope_count;
  bool alibi_over_coordinates;
  const polyrope_angles* query_angles;
  /// Receives [query, head].
  float* log_sum_exp;
  size_t log_sum_exp_count;
} polyrope_attend_options;

polyrope_status polyrope_attend(polyrope_context* context, const polyrope_tensor* q, const polyrope_tensor* k,
                                const polyrope_tensor* v, const polyrope_angles* angles,
                                const polyrope_tensor* out, const polyrope_attend_options* options);

/// `outs` and `log_sum_exps` have an item for each part. `log_sum_exp` may be NULL.
polyrope_status polyrope_merge(polyrope_context* context, const polyrope_tensor* outs,
                               const float* const* log_sum_exps, size_t parts, const polyrope_tensor* out,
                               float* log_sum_exp);

// The host's own cache: paged.h.

typedef struct polyrope_paged_cache {
  size_t size;
  /// Block 0 of each pool.
  const polyrope_tensor* k;
  const polyrope_tensor* v;
  /// 0: one.
  int64_t blocks;
  int64_t k_block_stride, v_block_stride;
} polyrope_paged_cache;

typedef struct polyrope_paged_sequence {
  size_t size;
  const int32_t* block_table;
  size_t block_count;
  int64_t keys, queries;
  const polyrope_mask* mask;
  const float* key_bias;
  size_t key_bias_count;
  const double* coordinates;
  size_t coordinate_count;
} polyrope_paged_sequence;

/// `slots` has one for each token of k. `key_norm` may be NULL, and so may `v` in latent attention.
polyrope_status polyrope_paged_append(polyrope_context* context, const polyrope_tensor* k,
                                      const polyrope_tensor* v, const polyrope_angles* angles,
                                      const polyrope_paged_cache* cache, const int64_t* slots,
                                      const polyrope_norm* key_norm);
polyrope_status polyrope_paged_attend(polyrope_context* context, const polyrope_tensor* q,
                                      const polyrope_angles* angles, const polyrope_paged_cache* cache,
                                      const polyrope_paged_sequence* batch, size_t batch_size,
                                      const polyrope_tensor* out, const polyrope_attend_options* options);

// polyrope's own cache: cache.h.

typedef struct polyrope_cache polyrope_cache;

typedef struct polyrope_cache_options {
  size_t size;
  /// 0: one.
  int64_t layers, heads;
  /// 0: the convention's, and the same as head_dim.
  int64_t head_dim, value_dim;
  int32_t type;
  bool latent;
  int64_t token_limit;
} polyrope_cache_options;

typedef struct polyrope_batch_entry {
  size_t size;
  polyrope_cache* cache;
  int64_t layer;
  const polyrope_angles* angles;
  /// Without angles, in a batch of several: how many of the new tokens are this entry's.
  int64_t tokens;
  const polyrope_mask* mask;
  const float* key_bias;
  size_t key_bias_count;
} polyrope_batch_entry;

/// Without a convention, the cache rotates nothing.
polyrope_status polyrope_cache_create(const polyrope_convention* convention,
                                      const polyrope_cache_options* options, polyrope_cache** cache);
polyrope_status polyrope_cache_fork(const polyrope_cache* cache, polyrope_cache** fork);
/// Without a convention, it takes the one that the file names.
polyrope_status polyrope_cache_load(const char* file, const polyrope_convention* convention,
                                    polyrope_cache** cache);
void polyrope_cache_free(polyrope_cache* cache);
polyrope_status polyrope_cache_save(const polyrope_cache* cache, const char* file);
polyrope_status polyrope_cache_tokens(const polyrope_cache* cache, int64_t* tokens);
/// A new copy of the cached tokens' sequence, to carry on from after an edit or a load.
polyrope_status polyrope_cache_sequence(const polyrope_cache* cache, polyrope_sequence** sequence);
polyrope_status polyrope_cache_truncate(polyrope_cache* cache, int64_t tokens);
polyrope_status polyrope_cache_remove(polyrope_cache* cache, int64_t begin, int64_t end, bool close_gap);
polyrope_status polyrope_cache_rewind(polyrope_cache* cache, int64_t tokens, bool* rewound);
polyrope_status polyrope_cache_shift(polyrope_cache* cache, int64_t first, const double* by, size_t axes);
polyrope_status polyrope_cache_slide(polyrope_cache* cache, int64_t recent, int64_t sinks);
polyrope_status polyrope_cache_accept(polyrope_cache* cache, const int64_t* parents, size_t count,
                                      int64_t last);

polyrope_status polyrope_cache_append(polyrope_context* context, const polyrope_tensor* k,
                                      const polyrope_tensor* v, const polyrope_angles* angles,
                                      polyrope_cache* cache, int64_t layer, const polyrope_norm* key_norm);
/// Appends each entry's new tokens, and attends over all that its layer holds. `v` is NULL for a latent
/// cache.
polyrope_status polyrope_cache_attend(polyrope_context* context, const polyrope_tensor* q,
                                      const polyrope_tensor* k, const polyrope_tensor* v,
                                      const polyrope_batch_entry* batch, size_t batch_size,
                                      const polyrope_tensor* out, const polyrope_attend_options* options);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*, readability-identifier-naming, performance-enum-size)

#endif
