#include "vlm/models/generation.h"

#include "base/field.h"
#include "base/json_file.h"

namespace polyrope::vlm {
namespace {

Sampling sampling_in(const Field& generation) {
  const bool samples = generation["do_sample"].value_or(false);
  Sampling sampling{.temperature = samples ? generation["temperature"].value_or(1.0) : 0,
                    .top_k = generation["top_k"].value_or(50),
                    .top_p = generation["top_p"].value_or(1.0),
                    .repetition_penalty = generation["repetition_penalty"].value_or(1.0),
                    .presence_penalty = generation["presence_penalty"].value_or(0.0),
                    .frequency_penalty = generation["frequency_penalty"].value_or(0.0),
                    .min_p = generation["min_p"].value_or(0.0)};
  // Qwen2-VL asks for greedy decoding this way. Kept, the 1 would undo any temperature that a user sets.
  if (sampling.top_k == 1) {
    sampling = {.repetition_penalty = sampling.repetition_penalty,
                .presence_penalty = sampling.presence_penalty,
                .frequency_penalty = sampling.frequency_penalty};
  }
  return sampling;
}

}  // namespace

void read_generation(const std::filesystem::path& folder, std::vector<TokenId>& stop_tokens,
                     Sampling& sampling) {
  const std::filesystem::path file = folder / "generation_config.json";
  if (!exists(file)) return;
  read_json(file, [&](const nlohmann::json& document) {
    const Field generation(document);
    if (const Field ends = generation["eos_token_id"])
      stop_tokens = ends.is_number() ? std::vector{ends.as<TokenId>()} : ends.list<TokenId>();
    sampling = sampling_in(generation);
  });
}

}  // namespace polyrope::vlm
