#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "polyrope/vlm/model.h"
#include "vlm/layers/vision_encoder.h"

namespace polyrope::vlm {

/// The Features of a session's images, by digest. Copies share them.
struct EncodedImages {
  /// Drops all but those of `prompt` and those that wait for their prompt.
  void keep_for(const Prompt& prompt);
  /// The images of these prompts that are not here yet, each once.
  std::vector<const Picture*> missing(std::span<const Prompt> prompts) const;
  /// Encodes those, with small ones packed together, and returns how many there were.
  Index encode(Context& cpu, const Model& model, std::span<const Prompt> prompts, Type precision,
               const Progress& progress);

  std::map<std::string, std::shared_ptr<const Features>> features;
  /// Encoded ahead, for prompts that have not been read.
  std::set<std::string> waiting;
};

}  // namespace polyrope::vlm
