#pragma once

#include "polyrope/vlm/session.h"
#include "vlm/decoder_state.h"
#include "vlm/encoded_images.h"

namespace polyrope::vlm {

/// All that a model has made of one prompt. A ModelRunner does the work on it.
struct SequenceState {
  static SequenceState empty(const Model& model, const SessionOptions& options);
  /// The two share memory until one changes it.
  SequenceState fork() const { return {prompt, history.fork(), images, logits, complete}; }

  /// How many of the tokens that were read `next` can keep. Its last token and the `scored` before that must
  /// run.
  Index reusable(const Prompt& next, Index scored) const;
  /// Keeps the first `reused` tokens, as those of `next`, and the images that it needs.
  void turn_to(const Prompt& next, Index reused);
  void require_complete() const;

  Prompt prompt;
  /// It holds fewer tokens than the prompt only while that is read, or after a failed call.
  DecoderState history;
  EncodedImages images;
  /// Of the token after the prompt.
  std::vector<float> logits;
  /// Whether the last read or append went through.
  bool complete = false;
};

}  // namespace polyrope::vlm
