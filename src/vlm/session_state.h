#pragma once

#include "polyrope/vlm/session.h"
#include "vlm/cost_model.h"
#include "vlm/decoder_state.h"
#include "vlm/encoded_images.h"
#include "vlm/model_parts.h"

namespace polyrope::vlm {

struct Session::State {
  State(const Model& source, const SessionOptions& options);

  void require_known(TokenId id) const;
  void require_readable(const Prompt& next) const;
  void require_complete() const;
  /// How many of the tokens that were read `next` can keep. Its last token and the `scored` before that must
  /// run.
  Index reusable(const Prompt& next, Index scored) const;
  /// Brings the decoder up to the end of the prompt.
  std::vector<TokenScore> catch_up(const ReadOptions& options);

  Model model;
  const Model::Parts& parts;
  SessionOptions settings;
  Type attention_type;
  Context cpu;
  CostModel costs{model, attention_type};
  Prompt prompt;
  /// It holds fewer tokens than the prompt only after a failed call.
  DecoderState history;
  EncodedImages images;
  /// The last row is that of the token after the prompt.
  TokenMatrix<> logits;
  /// Whether the last read or append went through.
  bool complete = false;

 private:
  void inject(Span slots, std::size_t level);
  Rows forward(Span slots, Index first_wanted, const ReadOptions& options,
               const std::function<void()>& after_layer);
  void predict(Rows states, const ReadOptions& options, std::vector<TokenScore>& scores);

  Angles angles_;
  Workspace work_;
  TokenMatrix<> hidden_;
};

}  // namespace polyrope::vlm
