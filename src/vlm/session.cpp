#include "polyrope/vlm/session.h"

#include <algorithm>
#include <chrono>

#include "base/arithmetic.h"
#include "base/require.h"
#include "vlm/logits.h"
#include "vlm/parting_slots.h"
#include "vlm/session_state.h"

namespace polyrope::vlm {
namespace {

/// A longer prompt goes through the layers in several passes, which bounds the memory of its activations.
constexpr Index kMaxPassTokens = 4096;
/// Rows of logits held at once while a text is scored.
constexpr Index kScoredRows = 64;

/// `x` itself without a norm, and otherwise a normalized copy in `scratch`.
ConstView normalized(Context& cpu, ConstView x, const std::optional<Norm>& norm, TokenMatrix<>& scratch) {
  if (!norm) return x;
  scratch.resize(x.tokens(), x.heads() * x.channels());
  normalize(cpu, *norm, x, {scratch, x.heads()});
  return {scratch, x.heads()};
}

}  // namespace

Session::State::State(const Model& source, const SessionOptions& options)
    : model(source),
      parts(Model::Parts::of(model)),
      settings(options),
      attention_type(options.attention_type.value_or(parts.usual_type())),
      cpu(parts.cpu),
      prompt(model.convention()),
      history(parts.decoder, parts.architecture.decoder, model.convention(),
              options.cache_type.value_or(parts.usual_type()), options.state_budget) {
  require(attention_type != Type::kF16 && attention_type != Type::kInt4,
          "attention_type is {}, but must be f32, bf16 or int8", name_of(attention_type));
}

void Session::State::require_known(TokenId id) const {
  require(id >= 0 && id < parts.architecture.vocabulary,
          "token id {} is outside the model's vocabulary of {}", id, parts.architecture.vocabulary);
}

void Session::State::require_readable(const Prompt& next) const {
  require(next.tokens() > 0, "the prompt is empty");
  require(next.sequence().fingerprint() == prompt.sequence().fingerprint(),
          "the prompt was placed under another convention than the model's");
  require(next.pictures().empty() || parts.encoder, "this model reads only text, not images");
  for (const TokenId id : next.ids()) require_known(id);
}

void Session::State::require_complete() const {
  require(complete, "the session has no prompt yet: read() one first");
}

Index Session::State::reusable(const Prompt& next, Index scored) const {
  const Index common = history.resumable(std::min(prompt.common_prefix(next), next.tokens() - 1 - scored));
  const Convention& convention = model.convention();
  if (common == history.tokens() || !convention.depends_on_length()) return common;
  // Once frequencies have changed with the length, one prompt's hidden states are not another's.
  const double length =
      std::max(prompt.sequence().coordinates().maxCoeff(), next.sequence().coordinates().maxCoeff()) + 1;
  return convention.table({.length = length}) == convention.table() ? common : 0;
}

/// Adds one level of the images' Features to the hidden states of `slots`. Level 0 replaces the placeholders.
void Session::State::inject(Span slots, std::size_t level) {
  for (const Picture& image : prompt.pictures()) {
    const Span shared = clamp(image.slots, slots);
    if (shared.empty()) continue;
    const Features& features = *images.features.at(image.digest);
    if (level >= features.size()) continue;
    Rows rows = hidden_.middleRows(shared.begin - slots.begin, shared.size());
    if (level == 0) rows.setZero();
    const auto tokens =
        Eigen::VectorX<Index>::Map(&image.tokens[shared.begin - image.slots.begin], shared.size());
    add_rows(cpu, rows, features[level](tokens, Eigen::all));
  }
}

/// Runs `slots` through the layers, and returns the final states of those from `first_wanted` on.
Rows Session::State::forward(Span slots, Index first_wanted, const ReadOptions& options,
                             const std::function<void()>& after_layer) {
  const Decoder& decoder = parts.decoder;
  const StackShape& shape = parts.architecture.decoder;
  hidden_.resize(slots.size(), shape.width);
  const View states(hidden_, 1);
  for_each_row(cpu, slots.size(), [&](Index row) {
    decoder.embeddings.read_row(prompt.ids()[slots.begin + row], states.tokens({row, row + 1}));
  });
  inject(slots, 0);

  prompt.sequence().angles(slots, angles_);
  Index layer = 0;
  const auto attend_in_cache = [&](const Qkv& qkv, const HeadNorms& norms, View out) {
    if (options.observe) {
      TokenMatrix<> q, k;
      options.observe(layer, slots,
                      {normalized(cpu, qkv.q, norms.query, q), normalized(cpu, qkv.k, norms.key, k), qkv.v});
    }
    attend(cpu, qkv, angles_, history.cache_of(layer), out,
           {.mask = Mask::causal(),
            .precision = attention_type,
            .query_norm = norms.query,
            .key_norm = norms.key});
  };
  const auto recur = [&](const DeltaNet& weights, Index first, const DeltaNetInputs& in, View out) {
    history.recur(cpu, layer, weights, slots.begin + first, in, out);
  };
  const Pass pass{cpu, work_, std::ref(attend_in_cache), std::ref(recur)};
  const Index unwanted = std::clamp<Index>(first_wanted - slots.begin, 0, slots.size());
  history.begin_pass();
  for (; layer < shape.depth; ++layer) {
    decoder.layers[layer].apply(pass, hidden_, layer + 1 == shape.depth ? unwanted : 0);
    inject(slots, layer + 1);
    after_layer();
  }
  history.end_pass(slots.end);

  Rows wanted = hidden_.bottomRows(slots.size() - unwanted);
  decoder.final_norm.apply(cpu, wanted);
  return wanted;
}

/// Leaves the logits of the last of `states`, which is the last token read, in the last row of `logits`.
/// Scores the tokens that follow the others.
void Session::State::predict(Rows states, const ReadOptions& options, std::vector<TokenScore>& scores) {
  for (Index first = 0; first < states.rows(); first += kScoredRows) {
    logits.resize(std::min(kScoredRows, states.rows() - first), parts.architecture.vocabulary);
    parts.decoder.head.apply(cpu, {states.middleRows(first, logits.rows()), 1}, {logits, 1});
    for (Index row = 0; row < logits.rows(); ++row) {
      const Index next = history.tokens() - states.rows() + first + row + 1;
      if (next == prompt.tokens()) break;
      const std::span<const float> all(&logits(row, 0), logits.cols());
      if (options.observe_logits) options.observe_logits(next, all);
      const TokenId id = prompt.ids()[next];
      const float top = largest(all);
      scores.push_back(
          {.log_probability = log_probability(all, id),
           .likeliest = all[id] == top,
           .greedy = static_cast<TokenId>(std::find(all.begin(), all.end(), top) - all.begin())});
    }
  }
}

std::vector<TokenScore> Session::State::catch_up(const ReadOptions& options) {
  const Index fresh = prompt.tokens() - history.tokens();
  // Frequencies that depend on the length must be the same for all of a prompt.
  const Index passes = model.convention().depends_on_length() ? 1 : divide_up(fresh, kMaxPassTokens);
  Index layers_done = 0;
  const auto report = [&] {
    if (options.progress)
      options.progress("reading the prompt", ++layers_done, passes * parts.architecture.decoder.depth);
  };
  std::vector<TokenScore> scores;
  for_each_piece({history.tokens(), prompt.tokens()}, divide_up(fresh, passes), [&](Span slots) {
    predict(forward(slots, prompt.tokens() - 1 - options.scored, options, std::ref(report)), options, scores);
  });
  complete = true;
  return scores;
}

Session::Session(const Model& model, const SessionOptions& options)
    : state_(std::make_unique<State>(model, options)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Reading Session::read(const Prompt& prompt, const ReadOptions& options) {
  State& state = *state_;
  state.require_readable(prompt);
  require(options.scored >= 0 && options.scored < prompt.tokens(), "scored is {}, but must be from 0 to {}",
          options.scored, prompt.tokens() - 1);

  Reading reading{.reused_tokens = options.observe ? 0 : state.reusable(prompt, options.scored)};
  state.complete = false;
  state.history.rewind(reading.reused_tokens);
  if (state.history.is_recurrent()) {
    // Other tokens may be scored after the same ones.
    const Index parted =
        options.scored > 0 ? prompt.tokens() - 1 - options.scored : state.prompt.common_prefix(prompt);
    state.history.plan_copies(parting_slots(prompt, state.model, parted));
  }
  state.prompt = prompt;

  state.images.keep_for(prompt);
  reading.encoded_pictures =
      state.images.encode(state.cpu, state.model, {&prompt, 1}, state.attention_type, options.progress);
  const auto began = std::chrono::steady_clock::now();
  reading.scores = state.catch_up(options);
  reading.decoder_seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
  return reading;
}

Index Session::encode(std::span<const Prompt> prompts, const Progress& progress) {
  State& state = *state_;
  for (const Prompt& prompt : prompts) state.require_readable(prompt);
  state.images.waiting.clear();
  for (const Prompt& prompt : prompts) {
    for (const Picture& image : prompt.pictures()) state.images.waiting.insert(image.digest);
  }
  return state.images.encode(state.cpu, state.model, prompts, state.attention_type, progress);
}

Forecast Session::forecast(const Prompt& prompt) {
  state_->require_readable(prompt);
  const Span slots{state_->reusable(prompt, 0), prompt.tokens()};
  Forecast forecast{.tokens = slots.size()};
  for (const Picture& image : prompt.pictures())
    forecast.visual_tokens += std::clamp<Index>(image.slots.end - slots.begin, 0, image.slots.size());
  forecast.seconds = state_->costs.seconds(state_->cpu, slots, state_->images.missing({&prompt, 1}));
  return forecast;
}

void Session::append(TokenId id) {
  state_->require_complete();
  state_->require_known(id);
  state_->prompt.add_tokens({&id, 1});
  state_->complete = false;
  state_->catch_up({});
}

Session Session::fork() const {
  Session other(state_->model, state_->settings);
  other.state_->prompt = state_->prompt;
  other.state_->history = state_->history.fork();
  other.state_->images = state_->images;
  other.state_->logits = state_->logits;
  other.state_->complete = state_->complete;
  return other;
}

std::span<const float> Session::logits() const {
  state_->require_complete();
  const TokenMatrix<>& logits = state_->logits;
  return {logits.row(logits.rows() - 1).data(), static_cast<std::size_t>(logits.cols())};
}

const Prompt& Session::prompt() const { return state_->prompt; }

const KvCache& Session::cache() const { return state_->history.cache(); }

std::size_t Session::state_bytes() const { return state_->history.recurrent_bytes(); }

}  // namespace polyrope::vlm
