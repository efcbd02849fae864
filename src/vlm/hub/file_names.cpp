#include "vlm/hub/file_names.h"

#include <algorithm>
#include <cctype>

#include "base/json_file.h"
#include "base/require.h"

namespace polyrope::vlm {

bool is_plain_name(std::string_view name) {
  const auto plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.'; };
  return !name.empty() && name[0] != '.' && std::all_of(name.begin(), name.end(), plain);
}

std::set<std::string> shard_names(const std::filesystem::path& folder) {
  if (exists(folder / kSingleShard) || !exists(folder / kShardIndex)) return {kSingleShard};
  return read_json(folder / kShardIndex, [](const nlohmann::json& index) {
    std::set<std::string> names;
    for (const nlohmann::json& shard : index.at("weight_map")) names.insert(shard.get<std::string>());
    for (const std::string& name : names)
      require(is_plain_name(name), "the shard {} is not a plain file name", name);
    return names;
  });
}

}  // namespace polyrope::vlm
