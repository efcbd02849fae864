#include "vlm/model_runner.h"

#include <algorithm>
#include <ranges>

#include "base/arithmetic.h"
#include "base/require.h"
#include "vlm/logits.h"
#include "vlm/stopwatch.h"

namespace polyrope::vlm {
namespace {

/// Rows of logits held at once while a text is scored.
constexpr Index kScoredRows = 64;

/// `x` itself without a norm, and otherwise a normalized copy in `scratch`.
ConstView normalized(Context& cpu, ConstView x, const std::optional<Norm>& norm, TokenMatrix<>& scratch) {
  if (!norm) return x;
  scratch.resize(x.tokens(), x.heads() * x.channels());
  normalize(cpu, *norm, x, {scratch, x.heads()});
  return {scratch, x.heads()};
}

void require_known(std::span<const TokenId> ids, const Architecture& architecture) {
  for (const TokenId id : ids) {
    require(id >= 0 && id < architecture.vocabulary, "token id {} is outside the model's vocabulary of {}",
            id, architecture.vocabulary);
  }
}

TokenScore score_of(TokenId id, std::span<const float> logits) {
  const float top = largest(logits);
  return {.log_probability = log_probability(logits, id),
          .likeliest = logits[id] == top,
          .greedy = static_cast<TokenId>(std::ranges::find(logits, top) - logits.begin())};
}

}  // namespace

void require_readable(const Prompt& prompt, const Model& model) {
  const Model::Parts& parts = Model::Parts::of(model);
  require(prompt.tokens() > 0, "the prompt is empty");
  require(prompt.sequence().fingerprint() == model.convention().fingerprint(),
          "the prompt was placed under another convention than the model's");
  require(prompt.pictures().empty() || parts.encoder, "this model reads only text, not images");
  require_known(prompt.ids(), parts.architecture);
}

ModelRunner::ModelRunner(const Model& source, std::optional<Type> attention)
    : model(source),
      parts(Model::Parts::of(model)),
      attention_type(attention.value_or(parts.usual_type())),
      cpu(parts.cpu) {
  require(attention_type != Type::kF16 && attention_type != Type::kInt4,
          "attention_type is {}, but must be f32, bf16 or int8", name_of(attention_type));
}

/// Adds one level of the images' Features to an entry's hidden states. Level 0 replaces the placeholders.
void ModelRunner::inject(const Entry& entry, std::size_t level) {
  for (const Picture& image : entry.sequence->prompt.pictures()) {
    const Span shared = clamp(image.slots, entry.slots);
    if (shared.empty()) continue;
    const Features& features = *entry.sequence->images.features.at(image.digest);
    if (level >= features.size()) continue;
    Rows rows = hidden_.middleRows(entry.rows.begin + shared.begin - entry.slots.begin, shared.size());
    if (level == 0) rows.setZero();
    const auto tokens =
        Eigen::VectorX<Index>::Map(&image.tokens[shared.begin - image.slots.begin], shared.size());
    add_rows(cpu, rows, features[level](tokens, Eigen::all));
  }
}

/// Runs the entries through the layers, and returns the final states of all but the first `unwanted` rows.
Rows ModelRunner::forward(std::span<const Entry> entries, Index unwanted, const ReadOptions& options,
                          const std::function<void()>& after_layer) {
  const Decoder& decoder = parts.decoder;
  const StackShape& shape = parts.architecture.decoder;
  hidden_.resize(entries.back().rows.end, shape.width);
  angles_.resize(entries.size());
  for (const auto& [entry, angles] : std::views::zip(entries, angles_)) {
    const Prompt& prompt = entry.sequence->prompt;
    const View states = View(hidden_, 1).tokens(entry.rows);
    for_each_row(cpu, states.tokens(), [&](Index row) {
      decoder.embeddings.read_row(prompt.ids()[entry.slots.begin + row], states.tokens({row, row + 1}));
    });
    inject(entry, 0);
    prompt.sequence().angles(entry.slots, angles);
    entry.sequence->history.begin_pass();
  }

  Index layer = 0;
  const auto attend_in_caches = [&](const Qkv& qkv, const HeadNorms& norms, View out) {
    if (options.observe) {
      TokenMatrix<> q, k;
      options.observe(layer, entries[0].slots,
                      {normalized(cpu, qkv.q, norms.query, q), normalized(cpu, qkv.k, norms.key, k), qkv.v});
    }
    batch_.clear();
    for (const auto& [entry, angles] : std::views::zip(entries, angles_))
      batch_.push_back({&angles, entry.sequence->history.cache_of(layer)});
    attend(cpu, qkv, batch_, out,
           {.mask = Mask::causal(),
            .precision = attention_type,
            .query_norm = norms.query,
            .key_norm = norms.key});
  };
  const auto recur = [&](const DeltaNet& weights, Index first, const DeltaNetInputs& in, View out) {
    for (const Entry& entry : entries) {
      const Span rows = clamp(entry.rows, {first, first + out.tokens()}), own = moved(rows, -first);
      entry.sequence->history.recur(cpu, layer, weights, entry.slots.begin + rows.begin - entry.rows.begin,
                                    tokens_of(in, own), out.tokens(own));
    }
  };
  const Pass pass{cpu, work_, std::ref(attend_in_caches), std::ref(recur)};
  for (; layer < shape.depth; ++layer) {
    decoder.layers[layer].apply(pass, hidden_, layer + 1 == shape.depth ? unwanted : 0);
    for (const Entry& entry : entries) inject(entry, layer + 1);
    if (after_layer) after_layer();
  }
  for (const Entry& entry : entries) entry.sequence->history.end_pass(entry.slots.end);

  Rows wanted = hidden_.bottomRows(hidden_.rows() - unwanted);
  decoder.final_norm.apply(cpu, wanted);
  return wanted;
}

void ModelRunner::project_logits(Rows states) {
  logits_.resize(states.rows(), parts.architecture.vocabulary);
  parts.decoder.head.apply(cpu, {states, 1}, {logits_, 1});
}

/// `states` are those of the last tokens read. Scores the token after each, or keeps the logits if it has
/// none.
void ModelRunner::predict(SequenceState& sequence, Rows states, const ReadOptions& options,
                          std::vector<TokenScore>& scores) {
  Index next = sequence.history.tokens() - states.rows() + 1;
  for_each_piece({0, states.rows()}, kScoredRows, [&](Span rows) {
    project_logits(states.middleRows(rows.begin, rows.size()));
    for (Index row = 0; row < rows.size(); ++row, ++next) {
      if (next == sequence.prompt.tokens()) return sequence.logits.assign_range(logits_of(row));
      if (options.observe_logits) options.observe_logits(next, logits_of(row));
      scores.push_back(score_of(sequence.prompt.ids()[next], logits_of(row)));
    }
  });
}

Reading ModelRunner::read(SequenceState& sequence, std::span<const Index> pass_ends,
                          const ReadOptions& options, const std::function<void()>& after_pass) {
  Reading reading{.reused_tokens = sequence.history.tokens()};
  // Packed with others, an image would get other bits, so a later prompt could not share it exactly.
  reading.encoded_pictures = sequence.images.encode(cpu, model, {&sequence.prompt, 1}, attention_type,
                                                    Packing::kEachAlone, options.progress);

  const Stopwatch watch;
  const Index depth = parts.architecture.decoder.depth,
              first_wanted = sequence.prompt.tokens() - 1 - options.scored;
  Index done = 0;
  for (const Index end : pass_ends) {
    const Span slots{sequence.history.tokens(), end};
    if (slots.empty()) continue;
    const auto report = [&] {
      if (!options.progress) return;
      options.progress("reading the prompt", done += slots.size(),
                       (pass_ends.back() - reading.reused_tokens) * depth);
    };
    const Entry entry{&sequence, slots, {0, slots.size()}};
    const Index unwanted = std::clamp<Index>(first_wanted - slots.begin, 0, slots.size());
    predict(sequence, forward({&entry, 1}, unwanted, options, std::ref(report)), options, reading.scores);
    if (after_pass) after_pass();
  }
  sequence.complete = true;
  reading.decoder_seconds = watch.seconds();
  return reading;
}

void ModelRunner::append(std::span<SequenceState* const> sequences, std::span<const TokenId> ids) {
  require_known(ids, parts.architecture);
  for (const SequenceState* sequence : sequences) sequence->require_complete();
  for_each_piece({0, std::ssize(ids)}, Linear::kExactBatch, [&](Span batch) {
    entries_.clear();
    for (Index row = 0; row < batch.size(); ++row) {
      SequenceState* sequence = sequences[batch.begin + row];
      const Index slot = sequence->prompt.tokens();
      sequence->prompt.add_tokens(ids.subspan(batch.begin + row, 1));
      sequence->complete = false;
      entries_.push_back({sequence, {slot, slot + 1}, {row, row + 1}});
    }
    project_logits(forward(entries_, 0, {}, {}));
    for (const Entry& entry : entries_) {
      entry.sequence->logits.assign_range(logits_of(entry.rows.begin));
      entry.sequence->complete = true;
    }
  });
}

}  // namespace polyrope::vlm
