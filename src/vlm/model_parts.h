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

  /// The default type of attention and of the KV cache.
  Type usual_type() const { return precision == Type::kF32 ? Type::kF32 : Type::kBf16; }
};

}  // namespace polyrope::vlm
