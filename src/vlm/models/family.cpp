#include "vlm/models/family.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/require.h"
#include "conventions/families.h"

namespace polyrope::vlm {

Family family_of(const std::string& model_type) {
  const std::map<std::string_view, Family (*)()> files = {
#define POLYROPE_FAMILY(name) {#name, name##_family},
#include "family_list.inc"
#undef POLYROPE_FAMILY
  };
  std::vector<std::string_view> known;
  for (const polyrope::Family& row : families()) {
    const auto file = files.find(row.types.front());
    if (file == files.end()) continue;
    std::ranges::copy_if(row.types, std::back_inserter(known),
                         [](std::string_view type) { return !type.ends_with("_text"); });
    if (!std::ranges::contains(row.types, model_type)) continue;
    Family family = file->second();
    family.model_type = model_type;
    return family;
  }
  fail("the architecture {} is {}not supported; model_type must be one of {}", model_type,
       model_type.contains("moe") ? "a mixture of experts, which is " : "", fmt::join(known, ", "));
}

}  // namespace polyrope::vlm
