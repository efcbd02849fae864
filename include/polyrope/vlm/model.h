#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "polyrope/context.h"
#include "polyrope/convention.h"
#include "polyrope/vlm/answer.h"

namespace polyrope::vlm {

struct ModelOptions {
  /// How the weights are kept: f32, bf16, int8 or int4. Default: bf16 if the checkpoint's are, else f32.
  /// int4 is for the decoder's layers, and leaves the rest in int8. SessionOptions has the types of attention
  /// and the cache.
  std::optional<Type> precision;
  /// The threads that load the model and run it.
  ContextOptions cpu;
  Progress progress;
  /// For a hub id: a branch, a tag or a commit.
  std::string revision = "main";
  /// Lets a vision checkpoint without processor settings use its family's. Otherwise it is refused.
  bool default_processor = false;
};

/// A language or vision-language model. It is immutable, and shareable between threads; copies share the
/// weights.
///
///     const auto model = vlm::Model::load("HuggingFaceTB/SmolVLM-256M-Instruct");
///     std::cout << model.generate({read_image("cat.png"), "What is this?"}).text;
class Model {
 public:
  /// Loads an unconverted Hugging Face checkpoint from a folder or by its hub id: see locate_checkpoint().
  static Model load(const std::string& name, const ModelOptions& options = {});
  /// Refuses what load() would refuse of a folder's config, processor settings and tokenizer. It needs no
  /// weights.
  static void check(const std::filesystem::path& folder, const ModelOptions& options = {});

  /// Answers one question. A Chat can follow it up.
  Answer generate(const std::vector<Part>& question, const AnswerOptions& options = {}) const;

  const Tokenizer& tokenizer() const;
  Type precision() const;
  /// The memory of the projections and embeddings.
  std::size_t weight_bytes() const;
  /// The part of it that each generated token reads: the decoder's layers and the output head.
  std::size_t decoder_bytes() const;
  /// What the checkpoint's generation_config.json recommends.
  Sampling sampling() const;

  /// The language model's positions, and how its images are prepared.
  const Convention& convention() const { return convention_; }
  /// The same weights under another axis split, scaling or placement. The image settings stay the
  /// checkpoint's, since the vision encoder's weights fix them: `convention.pictures` is not used.
  Model with_convention(Convention convention) const;

  /// Internal.
  struct Parts;

 private:
  Model(std::shared_ptr<const Parts> parts, Convention convention);

  std::shared_ptr<const Parts> parts_;
  Convention convention_;
};

}  // namespace polyrope::vlm
