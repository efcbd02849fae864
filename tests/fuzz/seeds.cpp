#include <nlohmann/json.hpp>

#include "fuzz/targets.h"
#include "polyrope/cache.h"
#include "polyrope/safetensors.h"
#include "support/prompts.h"
#include "support/scratch_folder.h"

namespace polyrope::fuzz::seeds {
namespace {

using Inputs = std::vector<std::string>;
using testing::contents_of;

const std::filesystem::path kData = POLYROPE_TEST_DATA;

/// A folder's small files, in the order of their names.
Inputs files_in(const char* folder, bool (*wanted)(const std::filesystem::path&)) {
  std::vector<std::filesystem::path> files(std::filesystem::directory_iterator(kData / folder), {});
  std::ranges::sort(files);
  Inputs inputs;
  for (const std::filesystem::path& file : files) {
    if (wanted(file) && file_size(file) < 8000) inputs.push_back(contents_of(file));
  }
  return inputs;
}

std::string settings_of(const char* model) {
  std::string input;
  for (const char* file : kSettingsFiles) input += contents_of(kData / "vlm" / model / file) + kNextPart;
  return input;
}

std::string body_of(const std::filesystem::path& file, std::string_view signature) {
  const std::string bytes = contents_of(file);
  return bytes.substr(signature.size(), bytes.size() - 2 * signature.size() - sizeof(std::int64_t));
}

}  // namespace

Inputs safetensors() {
  const Safetensors model(kData / "vlm/qwen3/model.safetensors");
  const std::int64_t positions[] = {0, 1, 2};
  const TokenMatrix<> q = TokenMatrix<>::Ones(2, 4);
  const testing::ScratchFolder folder;
  write_safetensors(folder / "file",
                    {{"norm", model.at("model.norm.weight")},
                     {"positions", {"I64", {1, 3}, std::as_bytes(std::span(positions))}},
                     {"empty", {"F16", {0, 2, 3}, {}}},
                     {"q", stored({q, 2})}},
                    {{"format", "pt"}});
  const std::string whole = contents_of(folder / "file");
  const std::size_t header =
      static_cast<unsigned char>(whole[0]) + 256 * static_cast<unsigned char>(whole[1]);
  return {whole, whole.substr(8, header) + kNextPart + whole.substr(8 + header)};
}

Inputs chats() { return {body_of(kData / "vlm/format-1.chat", kChatSignature)}; }

Inputs caches() {
  Inputs inputs{body_of(kData / "cache/format-1.kv", kCacheSignature)};
  const testing::ScratchFolder folder;
  Context cpu({.threads = 1});
  const Convention fixed = testing::three_axes(6), latent{.rotary = {.head_dim = 6, .first_channel = 2}};
  Convention growing = fixed;
  growing.trained_length = 2;
  const std::pair<Convention, CacheOptions> kinds[] = {
      {fixed, {.layers = 2, .head_dim = 6, .type = Type::kBf16}},
      {growing, {.head_dim = 6, .type = Type::kInt8}},
      {latent, {.head_dim = 6, .value_dim = 2, .latent = true}}};
  for (const auto& [convention, options] : kinds) {
    KvCache cache(convention, options);
    Sequence prompt(convention);
    prompt.add(text(7));
    const TokenMatrix<> ones = TokenMatrix<>::Ones(7, 6);
    const ConstView k(ones, 1);
    for (Index layer = 0; layer < options.layers; ++layer)
      attend(cpu, {.k = k, .v = options.latent ? ConstView() : k}, prompt.angles(), cache.layer(layer), {});
    cache.remove({2, 4}, Gap::kClose);
    cache.save(folder / "file");
    inputs.push_back(body_of(folder / "file", kCacheSignature));
  }
  return inputs;
}

Inputs conventions() {
  Inputs inputs;
  for (const char* model : kTinyModels) inputs.push_back(settings_of(model));
  const auto released = nlohmann::json::parse(contents_of(kData / "conventions/released.json"));
  for (const nlohmann::json& each : released["cases"]) {
    if (each.contains("config")) inputs.push_back(each["config"].dump());
  }
  for (const std::string& name : Convention::presets()) {
    const Tower tower = name == "dinov3" ? Tower::kVision : Tower::kLanguage;
    inputs.push_back(nlohmann::json::parse(Convention::load(name, {.tower = tower}).to_json()).dump());
  }
  return inputs;
}

Inputs tokenizers() {
  Inputs inputs;
  for (const char* file : {"llama.json", "qwen.json", "smol.json"}) {
    const std::string text = "the cat's 猫 cafe\u0301 123\r\n<think><|im_end|> ";
    inputs.push_back(text + kNextPart + contents_of(kData / "text" / file));
  }
  return inputs;
}

Inputs layouts() {
  Inputs inputs =
      files_in("layout", [](const std::filesystem::path& file) { return file.extension() != ".png"; });
  inputs.insert(
      inputs.end(),
      {R"(<hierarchy width="80" height="60"><node class="a.Frame" bounds="[0,0][80,50]" displayed="true">)"
       R"(<node text="&#55357;&#56832;" clickable="true" bounds="[1,2][30,40]"/></node></hierarchy>)",
       R"({"width": 80, "height": 60, "elements": [[0, 0, 9, 9], null, {"x": 1, "y": 2, "width": 3, "height": 4},)"
       R"({"bbox": [8, 4, 9, 6], "text": "\ud83d", "role": "a", "interactive": true, "parent": 0, "visible": true}]})",
       R"(<AppiumAUT><XCUIElementTypeCell label="a" x="0" y="0" width="80" height="60" visible="true">)"
       R"(<XCUIElementTypeSwitch value="1" x="1" y="2" width="30" height="40"/></XCUIElementTypeCell></AppiumAUT>)",
       R"(icon 0: {'type': 'text', 'bbox': [1, 2, 30, 4], 'interactivity': False, 'content': 'It\'s \xe9'})"
       "\nicon 1: {'bbox': [5, 1, 6, 9], 'interactivity': True, 'content': None}"});
  inputs.emplace_back("[[[[[1, 2], [30, 2], [30, 9], [1, 9]], ('a', 0.9)]], None]");
  inputs.emplace_back(
      R"({"rec_texts": ["a"], "rec_boxes": [[1, 2, 30, 9]], "doc_preprocessor_res": {"angle": 90}})");
  return inputs;
}

Inputs videos() {
  return files_in("video", [](const std::filesystem::path& file) { return file.extension() != ".m4a"; });
}

Inputs segments() {
  const char* scalings[] = {"none",
                            "linear:4",
                            "yarn:factor=4,axis=t",
                            "dynamic:2",
                            "tiered:max_base=500000",
                            "llama3:8",
                            "longrope:short_factor=1/2,long_factor=2/3"};
  Inputs inputs;
  for (char preset = 'A'; preset <= 'z'; ++preset) {
    inputs.push_back(std::string{preset, ' '} + scalings[preset % std::size(scalings)] +
                     " text:2 image:2x4 video:3x2x4@0.5 audio:3 video:2x2x2@1e0,audio:9 text:1");
  }
  return inputs;
}

Inputs templates() {
  Inputs inputs;
  const auto file = nlohmann::json::parse(contents_of(kData / "chat/jinja.json"));
  for (const nlohmann::json& topic : file["cases"]) {
    for (const nlohmann::json& each : topic) {
      if (each["text"].is_string()) inputs.push_back(each["template"]);
    }
  }
  return inputs;
}

Inputs checkpoints() {
  Inputs inputs;
  for (const char* model : kTinyModels)
    inputs.push_back(static_cast<char>(inputs.size()) + settings_of(model));
  return inputs;
}

Inputs images() {
  Inputs inputs = files_in("image/formats", [](const std::filesystem::path& file) {
    return !file.filename().string().starts_with("refused-");
  });
  inputs.emplace_back("P5 # grey\n2 1 255\nab");
  return inputs;
}

}  // namespace polyrope::fuzz::seeds
