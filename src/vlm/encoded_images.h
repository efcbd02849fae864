#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "polyrope/vlm/model.h"
#include "vlm/layers/vision_encoder.h"

namespace polyrope::vlm {

/// Each image of these prompts, once.
std::vector<const Picture*> distinct_images(std::span<const Prompt> prompts);

enum class Packing { kEachAlone, kSmallOnesTogether };

/// The Features of a sequence's images, by digest. Copies share them.
struct EncodedImages {
  /// Drops all but those of `prompt` and those that wait for their prompt.
  void keep_for(const Prompt& prompt);
  /// Those of distinct_images() that are not here yet.
  std::vector<const Picture*> missing(std::span<const Prompt> prompts) const;
  /// Encodes those, and returns how many there were.
  Index encode(Context& cpu, const Model& model, std::span<const Prompt> prompts, Type precision,
               Packing packing, const Progress& progress);

  std::map<std::string, std::shared_ptr<const Features>> features;
  /// Encoded ahead, once for each use in a prompt that has not been read.
  std::multiset<std::string> waiting;
};

}  // namespace polyrope::vlm
