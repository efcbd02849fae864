#include <fmt/format.h>

#include <algorithm>
#include <system_error>

#include "base/json_file.h"
#include "base/letter_case.h"
#include "conventions/checkpoint.h"
#include "conventions/own_json.h"
#include "conventions/presets.h"
#include "conventions/schema.h"

namespace polyrope {
namespace {

namespace fs = std::filesystem;

bool file_exists(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

Convention read_document(const Field& document, Tower part) {
  const bool own = static_cast<bool>(document[schema::kVersionKey]);
  require(own || document["model_type"],
          "this has neither a config.json's model_type nor a convention's \"{}\": {}", schema::kVersionKey,
          schema::kVersion);
  Convention convention = own ? read_own_json(document) : read_config(document, part);
  require(part != Tower::kVision || convention.placement.image.is_tower(),
          "this convention is not a vision encoder's");
  convention.validate();
  return convention;
}

// Qwen2.5-VL, qwen2_5_vl and qwen2.5-vl are one name.
std::string letters_and_digits(std::string_view name) {
  std::string kept = lower_case(name);
  std::erase_if(kept, [](char each) { return each == '-' || each == '_' || each == '.'; });
  return kept;
}

Convention load_preset(const std::string& name, Tower part) {
  for (const Preset& preset : all_presets()) {
    if (letters_and_digits(preset.name) != letters_and_digits(name)) continue;
    const nlohmann::json document = parse_json(preset.json);
    Convention convention = read_document(Field(document), part);
    convention.name = preset.name;
    if (preset.finish != nullptr) preset.finish(convention);
    return convention;
  }
  for (const char* type : {"hunyuan_vl", "vjepa2"}) {
    if (letters_and_digits(name) == letters_and_digits(type)) family_of(type);  // throws, with the reason
  }
  fail("\"{}\" is not a file, a folder or a preset; the presets are {}", name,
       fmt::join(Convention::presets(), ", "));
}

}  // namespace

std::vector<std::string> Convention::presets() {
  std::vector<std::string> names;
  for (const Preset& preset : all_presets()) names.emplace_back(preset.name);
  return names;
}

Convention Convention::from_json(std::string_view text, const LoadOptions& options) {
  const nlohmann::json document = parse_json(text);
  return read_document(Field(document), options.tower);
}

Convention Convention::load(const fs::path& source, const LoadOptions& options) {
  if (!file_exists(source)) return load_preset(source.string(), options.tower);
  const fs::path file = fs::is_directory(source) ? source / "config.json" : source;
  Convention convention;
  const Family* family = nullptr;
  read_json(file, [&](const nlohmann::json& json) {
    const Field document(json);
    convention = read_document(document, options.tower);
    if (!document[schema::kVersionKey]) family = &family_of(convention.name);
  });
  if (family != nullptr) read_processors(file.parent_path(), *family, convention.pictures);
  return convention;
}

}  // namespace polyrope
