#include "polyrope/vlm/session.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>
#include <set>

#include "base/arithmetic.h"
#include "base/require.h"
#include "polyrope/patches.h"
#include "vlm/cost_model.h"
#include "vlm/logits.h"
#include "vlm/model_parts.h"

namespace polyrope::vlm {
namespace {

/// A longer prompt goes through the layers in several passes, which bounds the memory of its activations.
constexpr Index kMaxPassTokens = 4096;
/// Rows of logits held at once while a text is scored.
constexpr Index kScoredRows = 64;

CacheOptions cache_options(const StackShape& shape, Type type) {
  return {.layers = shape.depth, .heads = shape.key_heads, .head_dim = shape.head_dim, .type = type};
}

/// Counts the steps of one job for a Progress.
class Ticker {
 public:
  Ticker(const Progress& progress, std::string_view step, Index total)
      : progress_(progress), step_(step), total_(total) {}

  void operator()() {
    if (progress_) progress_(step_, ++done_, total_);
  }

 private:
  const Progress& progress_;
  std::string_view step_;
  Index total_;
  Index done_ = 0;
};

/// `x` itself without a norm, and otherwise a normalized copy in `memory`.
ConstView normalized(Context& cpu, ConstView x, const std::optional<Norm>& norm, TokenMatrix<>& memory) {
  if (!norm) return x;
  memory.resize(x.tokens(), x.heads() * x.channels());
  normalize(cpu, *norm, x, {memory, x.heads()});
  return {memory, x.heads()};
}

}  // namespace

struct Session::State {
  Model model;
  const Model::Parts& parts;
  Type attention_type;
  Context cpu;
  CostModel costs{model, attention_type};
  Prompt prompt;
  KvCache cache;
  /// The prompt's tokens that the cache holds in every layer: fewer than all only after a failed call.
  Index cached = 0;
  std::map<std::string, Features> features;  // of the prompt's images, by digest

  Angles angles;
  Workspace work;
  TokenMatrix<> hidden;
  TokenMatrix<> logits;

  State(const Model& source, const SessionOptions& options)
      : model(source),
        parts(Model::Parts::of(model)),
        attention_type(options.attention_type.value_or(parts.usual_type())),
        cpu(parts.cpu),
        prompt(model.convention()),
        cache(model.convention(),
              cache_options(parts.architecture.decoder, options.cache_type.value_or(parts.usual_type()))) {
    require(attention_type != Type::kF16 && attention_type != Type::kInt4,
            "attention_type is {}, but must be f32, bf16 or int8", name_of(attention_type));
  }

  void require_known(TokenId id) const {
    require(id >= 0 && id < parts.architecture.vocabulary,
            "token id {} is outside the model's vocabulary of {}", id, parts.architecture.vocabulary);
  }

  /// How many of the cached tokens `next` can keep. Its last token and the `scored` before that must run.
  Index reusable(const Prompt& next, Index scored) const {
    const Index common = std::min({prompt.common_prefix(next), cached, next.tokens() - 1 - scored});
    // Where frequencies depend on the length, a longer prompt has left other hidden states than this one's.
    return model.convention().depends_on_length() && common < cached ? 0 : common;
  }

  /// Returns how many images were new.
  Index encode_images(const Progress& progress) {
    std::map<std::string, const Picture*> wanted;
    for (const Picture& image : prompt.pictures()) wanted.emplace(image.digest, &image);
    std::erase_if(features, [&](const auto& entry) { return wanted.erase(entry.first) == 0; });
    if (wanted.empty()) return 0;

    Ticker tick(progress, "encoding images", std::ssize(wanted) * parts.encoder->depth());
    for (const auto& [digest, image] : wanted) {
      const Patches patches = cut_patches(image->frames, model.convention().pictures);
      features.emplace(digest, parts.encoder->encode(cpu, patches.values, patches.grid, image->groups,
                                                     attention_type, std::ref(tick)));
    }
    return std::ssize(wanted);
  }

  /// Adds one level of the images' Features to the hidden states of `slots`. Level 0 replaces the
  /// placeholders.
  void inject(Span slots, std::size_t level) {
    for (const Picture& image : prompt.pictures()) {
      const Span shared = clamp(image.slots, slots);
      if (shared.empty() || level >= features.at(image.digest).size()) continue;
      Rows rows = hidden.middleRows(shared.begin - slots.begin, shared.size());
      if (level == 0) rows.setZero();
      const auto tokens =
          Eigen::VectorX<Index>::Map(&image.tokens[shared.begin - image.slots.begin], shared.size());
      add_rows(cpu, rows, features.at(image.digest)[level](tokens, Eigen::all));
    }
  }

  /// Runs `slots` through the layers and into the cache. Leaves the final states of those from `first_wanted`
  /// on in the last rows of `hidden`, and returns them.
  Rows forward(Span slots, Index first_wanted, const ReadOptions& options, Ticker& tick) {
    const Decoder& decoder = parts.decoder;
    const StackShape& shape = parts.architecture.decoder;
    hidden.resize(slots.size(), shape.width);
    const View states(hidden, 1);
    for_each_row(cpu, slots.size(), [&](Index row) {
      decoder.embeddings.read_row(prompt.ids()[slots.begin + row], states.tokens({row, row + 1}));
    });
    inject(slots, 0);

    prompt.sequence().angles(slots, angles);
    const Index unwanted = std::clamp<Index>(first_wanted - slots.begin, 0, slots.size());
    Index layer = 0;
    const Block::Attention attention = [&](const Qkv& qkv, const Block::HeadNorms& norms, View out) {
      if (options.observe) {
        TokenMatrix<> q, k;
        options.observe(
            layer, slots,
            {normalized(cpu, qkv.q, norms.query, q), normalized(cpu, qkv.k, norms.key, k), qkv.v});
      }
      attend(cpu, qkv, angles, cache.layer(layer), out,
             {.mask = Mask::causal(),
              .precision = attention_type,
              .query_norm = norms.query,
              .key_norm = norms.key});
    };
    for (; layer < shape.depth; ++layer) {
      decoder.layers[layer].apply(cpu, hidden, attention, work, layer + 1 == shape.depth ? unwanted : 0);
      inject(slots, layer + 1);
      tick();
    }
    cached = slots.end;

    Rows wanted = hidden.bottomRows(slots.size() - unwanted);
    decoder.final_norm.apply(cpu, wanted);
    return wanted;
  }

  /// Leaves the logits of the last of `states` in the last row of `logits`. Scores the tokens that follow the
  /// others; the last state stands in slot `cached` - 1.
  void predict(Rows states, const ReadOptions& options, std::vector<TokenScore>& scores) {
    for (Index first = 0; first < states.rows(); first += kScoredRows) {
      logits.resize(std::min(kScoredRows, states.rows() - first), parts.architecture.vocabulary);
      parts.decoder.head.apply(cpu, {states.middleRows(first, logits.rows()), 1}, {logits, 1});
      for (Index row = 0; row < logits.rows(); ++row) {
        const Index next = cached - states.rows() + first + row + 1;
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

  /// Brings the cache up to the end of the prompt.
  std::vector<TokenScore> catch_up(const ReadOptions& options) {
    cache.truncate(cached);
    const Index fresh = prompt.tokens() - cached;
    // Frequencies that depend on the length must be the same for all of a prompt.
    const Index passes = model.convention().depends_on_length() ? 1 : divide_up(fresh, kMaxPassTokens);
    const Index pass_tokens = divide_up(fresh, passes);
    Ticker tick(options.progress, "reading the prompt", passes * parts.architecture.decoder.depth);
    std::vector<TokenScore> scores;
    while (cached < prompt.tokens()) {
      const Span slots{cached, std::min(cached + pass_tokens, prompt.tokens())};
      predict(forward(slots, prompt.tokens() - 1 - options.scored, options, tick), options, scores);
    }
    return scores;
  }

  void require_complete() const {
    require(cached > 0 && cached == prompt.tokens(), "the session has no prompt yet: read() one first");
  }
};

Session::Session(const Model& model, const SessionOptions& options)
    : state_(std::make_unique<State>(model, options)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Reading Session::read(const Prompt& prompt, const ReadOptions& options) {
  State& state = *state_;
  require(prompt.tokens() > 0, "the prompt is empty");
  require(options.scored >= 0 && options.scored < prompt.tokens(), "scored is {}, but must be from 0 to {}",
          options.scored, prompt.tokens() - 1);
  require(prompt.sequence().fingerprint() == state.prompt.sequence().fingerprint(),
          "the prompt was placed under another convention than the model's");
  require(prompt.pictures().empty() || state.parts.encoder, "this model reads only text, not images");
  for (const TokenId id : prompt.ids()) state.require_known(id);

  const Index reused = options.observe ? 0 : state.reusable(prompt, options.scored);
  state.cached = reused;
  state.prompt = prompt;

  Reading reading{.reused_tokens = reused, .encoded_pictures = state.encode_images(options.progress)};
  const auto began = std::chrono::steady_clock::now();
  reading.scores = state.catch_up(options);
  reading.decoder_seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
  return reading;
}

Forecast Session::forecast(const Prompt& prompt) {
  require(prompt.tokens() > 0, "the prompt is empty");
  require(prompt.pictures().empty() || state_->parts.encoder, "this model reads only text, not images");
  const Span slots{state_->reusable(prompt, 0), prompt.tokens()};
  Forecast forecast{.tokens = slots.size()};
  std::set<std::string_view> seen;
  std::vector<const Picture*> unencoded;
  for (const Picture& image : prompt.pictures()) {
    forecast.visual_tokens += std::clamp<Index>(image.slots.end - slots.begin, 0, image.slots.size());
    if (!state_->features.contains(image.digest) && seen.insert(image.digest).second)
      unencoded.push_back(&image);
  }
  forecast.seconds = state_->costs.seconds(state_->cpu, slots, unencoded);
  return forecast;
}

void Session::append(TokenId id) {
  state_->require_complete();
  state_->require_known(id);
  state_->prompt.add_tokens({&id, 1});
  state_->catch_up({});
}

std::span<const float> Session::logits() const {
  state_->require_complete();
  const TokenMatrix<>& logits = state_->logits;
  return {logits.row(logits.rows() - 1).data(), static_cast<std::size_t>(logits.cols())};
}

const Prompt& Session::prompt() const { return state_->prompt; }

const KvCache& Session::cache() const { return state_->cache; }

}  // namespace polyrope::vlm
