#pragma once

#include <cstdint>
#include <optional>

#include "polyrope/vlm/sampler.h"

namespace polyrope::cli {

/// What a command line or a request says of sampling.
struct SamplingFields {
  std::optional<double> temperature;
  std::optional<Index> top_k;
  std::optional<double> top_p;
  std::optional<double> min_p;
  std::optional<double> repetition_penalty;
  std::optional<double> presence_penalty;
  std::optional<double> frequency_penalty;
  std::optional<std::uint64_t> seed;

  /// `usual` with these fields applied. One that means nothing to greedy decoding turns sampling on.
  vlm::Sampling over(vlm::Sampling usual) const {
    if (usual.temperature == 0 && (top_k || top_p || min_p || seed)) usual.temperature = 1;
    return {.temperature = temperature.value_or(usual.temperature),
            .top_k = top_k.value_or(usual.top_k),
            .top_p = top_p.value_or(usual.top_p),
            .repetition_penalty = repetition_penalty.value_or(usual.repetition_penalty),
            .seed = seed.value_or(usual.seed),
            .presence_penalty = presence_penalty.value_or(usual.presence_penalty),
            .frequency_penalty = frequency_penalty.value_or(usual.frequency_penalty),
            .min_p = min_p.value_or(usual.min_p)};
  }
};

}  // namespace polyrope::cli
