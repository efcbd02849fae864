#pragma once

#include "vlm/cost_model.h"
#include "vlm/model_runner.h"

namespace polyrope::vlm {

struct Session::State {
  static State& of(const Session& session) { return *session.state_; }

  SessionOptions settings;
  ModelRunner runner;
  SequenceState sequence = SequenceState::empty(runner.model, settings);
  CostModel costs{runner.model, runner.attention_type};
};

}  // namespace polyrope::vlm
