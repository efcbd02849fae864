#include "vlm/chat/template_files.h"

#include <vector>

#include "base/json_file.h"
#include "base/letter_case.h"
#include "polyrope/vlm/messages.h"
#include "vlm/chat/text_file.h"

namespace polyrope::vlm {
namespace {

/// Takes the template of a JSON file, if it has any: its only one, or the default among named ones.
bool take_template(const nlohmann::json& file, TemplateFiles& files) {
  const nlohmann::json found = file.value("chat_template", nlohmann::json());
  const auto take = [&](const nlohmann::json& source) {
    require(source.is_string(), "chat_template must be a string or a list of named templates");
    files.source = source;
  };
  if (found.is_array()) {
    for (const nlohmann::json& named : found) {
      require(named.contains("name") && named.contains("template"),
              "each entry of chat_template needs a name and a template");
      if (named["name"] == "default") take(named["template"]);
    }
  } else if (found.is_object()) {
    if (found.contains("default")) take(found["default"]);
  } else if (!found.is_null()) {
    take(found);
  }
  return !found.is_null();
}

/// A token is saved as its name, or as an object that has the name as its content.
void take_tokens(const nlohmann::json& file, TemplateFiles& files) {
  for (const auto& [key, value] : file.items()) {
    if (!key.ends_with("_token")) continue;
    const nlohmann::json name = value.is_object() ? value.value("content", nlohmann::json()) : value;
    if (name.is_string()) files.special_tokens[key] = name;
  }
  for (const char* group : {"model_specific_special_tokens", "extra_special_tokens"}) {
    if (file.contains(group) && file[group].is_object()) take_tokens(file[group], files);
  }
}

}  // namespace

TemplateFiles read_template_files(const std::filesystem::path& folder, bool has_processor) {
  TemplateFiles files;
  const auto json_says = [&](const char* name, const auto& interpret) {
    return exists(folder / name) && read_json(folder / name, interpret, kMaxTokenizerBytes);
  };

  // A tokenizer_config.json that lists its added tokens is new enough to replace special_tokens_map.json.
  const auto take_tokens_and_tell_if_new = [&](const nlohmann::json& file) {
    take_tokens(file, files);
    return file.contains("added_tokens_decoder");
  };
  if (!json_says("tokenizer_config.json", take_tokens_and_tell_if_new))
    json_says("special_tokens_map.json", take_tokens_and_tell_if_new);

  std::vector<const char*> names{"chat_template.jinja", "tokenizer_config.json", "chat_template.json"};
  if (has_processor) names.insert(names.begin(), {"processor_config.json", "chat_template.json"});
  for (const char* name : names) {
    const bool is_jinja = std::string_view(name).ends_with(".jinja");
    if (is_jinja && exists(folder / name)) files.source = read_text_file(folder / name, kMaxSettingsBytes);
    if (is_jinja ? files.source.has_value()
                 : json_says(name, [&](const nlohmann::json& file) { return take_template(file, files); })) {
      files.file = folder / name;
      break;
    }
  }
  return files;
}

TemplateSource TemplateSource::read(const std::filesystem::path& file) {
  std::string text = read_text_file(file, kMaxSettingsBytes);
  // Run as Jinja, a JSON file would put all of itself into the prompt.
  if (lower_case(file.extension().native()) == ".json" || nlohmann::json::accept(text)) {
    TemplateFiles files;
    naming_file(file, [&] {
      if (const nlohmann::json json = parse_json(text); json.is_object()) take_template(json, files);
      require(files.source.has_value(),
              "it is JSON, but has no default template under the key chat_template");
    });
    text = std::move(*files.source);
  }
  return {.jinja = std::move(text), .name = file.string()};
}

}  // namespace polyrope::vlm
