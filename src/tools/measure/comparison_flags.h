#pragma once

#include <string>
#include <vector>

#include "tools/common/design.h"
#include "tools/common/load_flags.h"

namespace polyrope::cli {

/// The flags that name a checkpoint, and the designs to run it under.
struct ComparisonFlags {
  LoadFlags load;
  std::vector<std::string> conventions;
  VariantFlags variants;

  void add_to(CLI::App& program) {
    load.add_to(program);
    add_repeated(program, "--convention", conventions, kConventionHelp);
    variants.add_to(program);
  }

  /// The checkpoint's folder, and the designs that `vary` makes of each convention.
  template <class Vary>
  auto locate(const Vary& vary, const vlm::CheckpointCheck& also = {}) const {
    const auto designs_in = [&](const std::filesystem::path& folder) {
      const Convention own = Convention::load(folder);
      std::vector<Design> designs;
      for (const std::string& source : or_own(conventions)) {
        designs.append_range(vary(design_for(own, source, variants.common)));
      }
      return designs;
    };
    return load.locate_and(designs_in, also);
  }
};

}  // namespace polyrope::cli
