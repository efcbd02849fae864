#pragma once

#include <filesystem>
#include <optional>

#include "polyrope/vlm/model.h"
#include "vlm/chat/template_files.h"
#include "vlm/layers/decoder.h"
#include "vlm/layers/vision_encoder.h"

namespace polyrope::vlm {

/// The weights and settings that copies of a Model share.
struct Model::Parts {
  static const Parts& of(const Model& model) { return *model.parts_; }

  std::filesystem::path folder;
  Architecture architecture;
  Tokenizer tokenizer;
  TemplateFiles template_files;
  Decoder decoder;
  std::optional<VisionEncoder> encoder;
  Type precision = Type::kF32;
  std::size_t weight_bytes = 0;
  /// Tells these weights from another checkpoint's, whatever their precision.
  std::string identity;
  ContextOptions cpu;

  /// Those that the checkpoint's settings say end an answer.
  std::vector<TokenId> stop_tokens() const {
    std::vector<TokenId> stops = architecture.stop_tokens;
    const auto name = template_files.special_tokens.find("eos_token");
    if (name == template_files.special_tokens.end()) return stops;
    if (const std::optional<TokenId> end = tokenizer.added_token(name->second)) stops.push_back(*end);
    return stops;
  }

  /// The default type of attention and of the KV cache.
  Type usual_type() const { return precision == Type::kF32 ? Type::kF32 : Type::kBf16; }
};

}  // namespace polyrope::vlm
