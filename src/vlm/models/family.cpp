#include "vlm/models/family.h"

#include <fmt/format.h>

#include <utility>

#include "base/require.h"

namespace polyrope::vlm {
namespace {

Family layout_of(Network network) {
  switch (network) {
    case Network::kQwen2:
      return qwen2_family();
    case Network::kQwen3:
      return qwen3_family();
    case Network::kQwen2Vl:
      return qwen2_vl_family();
    case Network::kQwen2_5Vl:
      return qwen2_5_vl_family();
    case Network::kQwen3Vl:
      return qwen3_vl_family();
    case Network::kIdefics3:
      return idefics3_family();
    case Network::kLlama:
    case Network::kNone:
      return llama_family();
  }
  std::unreachable();
}

}  // namespace

Family family_of(const std::string& model_type) {
  std::vector<std::string_view> known;
  for (const polyrope::Family& row : families()) {
    for (const std::string_view type : row.types) {
      if (row.network == Network::kNone) continue;
      // The model_type of a vision checkpoint's language model is only an alias.
      if (!type.ends_with("_text")) known.push_back(type);
      if (type != model_type) continue;
      Family family = layout_of(row.network);
      family.model_type = model_type;
      return family;
    }
  }
  fail("the architecture {} is not supported; model_type must be one of {}", model_type,
       fmt::join(known, ", "));
}

}  // namespace polyrope::vlm
