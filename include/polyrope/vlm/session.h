#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "polyrope/cache.h"
#include "polyrope/vlm/model.h"
#include "polyrope/vlm/prompt.h"

namespace polyrope::vlm {

inline constexpr std::size_t kDefaultStateBudget = std::size_t{256} << 20;

/// Each type is f32, bf16 or int8, and by default f32 with f32 weights, else bf16.
struct SessionOptions {
  /// The AttendOptions::precision of the vision encoder and the language model.
  std::optional<Type> attention_type;
  std::optional<Type> cache_type;
  /// Recurrent layers, as in Qwen3.5, cannot go back to an earlier token. So the session keeps copies of
  /// their state where conversations tend to part, in at most this many bytes.
  std::size_t state_budget = kDefaultStateBudget;
};

struct ReadOptions {
  /// How many of the prompt's last tokens to score. The first token cannot be.
  Index scored = 0;
  Progress progress;
  /// Receives each attention layer's unrotated queries, keys and values, for a run of slots at a time. With
  /// it, all of the prompt is read anew, though no image is encoded twice.
  std::function<void(Index layer, Span slots, const Qkv&)> observe;
  /// Receives the logits from which each scored token was predicted, with that token's slot.
  std::function<void(Index slot, std::span<const float>)> observe_logits;
  /// As in AnswerOptions.
  std::function<bool()> cancelled;
};

/// What the model expected of a token, given those before it.
struct TokenScore {
  double log_probability = 0;
  bool likeliest = false;
  /// The token that greedy decoding would have put there.
  TokenId greedy = 0;
};

struct Reading {
  Index reused_tokens = 0;
  Index encoded_pictures = 0;
  std::vector<TokenScore> scores;
  /// The time in the language model, without the vision encoder.
  double decoder_seconds = 0;
};

/// What is left to do for a prompt, given what the session has cached.
struct Forecast {
  Index tokens = 0;
  /// Those among them that stand for images and video.
  Index visual_tokens = 0;
  /// A rough estimate, from this machine's measured speed. Unset if the work is short.
  std::optional<double> seconds;
};

/// A model at work on one prompt at a time: tokens and images in, logits out. It has one caller at a time.
class Session {
 public:
  explicit Session(const Model& model, const SessionOptions& options = {});
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  /// Runs the model over `prompt`, from the first token that differs from the last prompt or, with recurrent
  /// layers, from the last copy of their state before it. An image that the last prompt had, or that repeats,
  /// is not encoded again.
  Reading read(const Prompt& prompt, const ReadOptions& options = {});
  /// Encodes the images of prompts that will be read later, with small ones packed into batches. They are
  /// kept until then, or until the next call. Returns how many were new.
  Index encode(std::span<const Prompt> prompts, const Progress& progress = {},
               const std::function<bool()>& cancelled = {});
  /// What read() would have to do. Before the first long prompt, it times a small sample of the work.
  Forecast forecast(const Prompt& prompt);
  /// Carries on with one more token.
  void append(TokenId id);
  /// The same for several sessions of one model, in one pass over its weights. Each gets the bits that it
  /// would get alone.
  static void append_each(std::span<Session* const> sessions, std::span<const TokenId> ids);

  /// Of the token after the prompt.
  std::span<const float> logits() const;
  /// What was read and appended.
  const Prompt& prompt() const;
  /// It has only the layers with attention.
  const KvCache& cache() const;
  /// The memory of the recurrent layers' state and of its copies.
  std::size_t state_bytes() const;

  /// An independent session at the same point. The two share memory until one changes it.
  Session fork() const;
  /// Writes all that it has read and encoded, the images' pixels too. It replaces `file` atomically.
  void save(const std::filesystem::path& file) const;
  /// Refuses a file that is damaged, or from other weights or another convention. The cache keeps its type.
  static Session load(const std::filesystem::path& file, const Model& model,
                      const SessionOptions& options = {});

  /// Internal.
  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace polyrope::vlm
