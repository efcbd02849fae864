#pragma once

#include "vlm/model_parts.h"
#include "vlm/sequence_state.h"

namespace polyrope::vlm {

/// Runs a model over any of its sequences. It has the threads and the scratch memory, and one caller at a
/// time.
class ModelRunner {
 public:
  ModelRunner(const Model& source, std::optional<Type> attention);

  /// Encodes the missing images of a sequence's prompt, and reads the rest of it in passes with these ends.
  Reading read(SequenceState& sequence, std::span<const Index> pass_ends, const ReadOptions& options,
               const std::function<void()>& after_pass = {});
  /// Adds a token to each sequence. Each gets the bits that it would get alone.
  void append(std::span<SequenceState* const> sequences, std::span<const TokenId> ids);

  const Model model;
  const Model::Parts& parts;
  const Type attention_type;
  Context cpu;

 private:
  /// One sequence's tokens in a pass, and their rows there.
  struct Entry {
    SequenceState* sequence;
    Span slots;
    Span rows;
  };

  void inject(const Entry& entry, std::size_t level);
  Rows forward(std::span<const Entry> entries, Index unwanted, const ReadOptions& options,
               const std::function<void()>& after_layer);
  void project_logits(Rows states);
  void predict(SequenceState& sequence, Rows states, const ReadOptions& options,
               std::vector<TokenScore>& scores);
  std::span<const float> logits_of(Index row) const {
    return {&logits_(row, 0), std::size_t(logits_.cols())};
  }

  std::vector<Entry> entries_;
  std::vector<Angles> angles_;
  std::vector<BatchEntry> batch_;
  Workspace work_;
  TokenMatrix<> hidden_;
  TokenMatrix<> logits_;
};

/// Refuses a prompt that the model cannot read.
void require_readable(const Prompt& prompt, const Model& model);

}  // namespace polyrope::vlm
