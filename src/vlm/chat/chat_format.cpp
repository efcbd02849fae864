#include "vlm/chat/chat_format.h"

#include <algorithm>
#include <fstream>
#include <iterator>
#include <vector>

#include "base/json_file.h"

namespace polyrope::vlm {
namespace {

/// The more specific of two related formats comes first.
std::vector<ChatFormat> known_formats() {
  const ChatFormat chat_ml{.signature = "<|im_start|>assistant\n",
                           .system = "<|im_start|>system\n",
                           .user = "<|im_start|>user\n",
                           .assistant = "<|im_start|>assistant\n",
                           .end_of_turn = "<|im_end|>",
                           .after_turn = "\n"};
  ChatFormat thinking = chat_ml;
  thinking.signature = thinking.assistant = "<|im_start|>assistant\n<think>\n";

  const ChatFormat llama3{.signature = "<|start_header_id|>assistant<|end_header_id|>\n\n",
                          .opening = "<|begin_of_text|>",
                          .system = "<|start_header_id|>system<|end_header_id|>\n\n",
                          .user = "<|start_header_id|>user<|end_header_id|>\n\n",
                          .assistant = "<|start_header_id|>assistant<|end_header_id|>\n\n",
                          .end_of_turn = "<|eot_id|>",
                          .trims = true};
  ChatFormat dated = llama3;
  dated.signature = "Cutting Knowledge Date: December 2023\n";
  dated.system =
      "<|start_header_id|>system<|end_header_id|>\n\n"
      "Cutting Knowledge Date: December 2023\nToday Date: 26 Jul 2024\n\n";
  dated.default_system = "";

  const ChatFormat smol_vlm{.signature = "<end_of_utterance>\n",
                            .opening = "<|im_start|>",
                            .system = "System:",
                            .user = "User:",
                            .before_text = " ",
                            .assistant = "Assistant:",
                            .end_of_turn = "<end_of_utterance>",
                            .after_turn = "\n"};
  return {smol_vlm, thinking, chat_ml, dated, llama3};
}

/// Whether a stretch of a template holds tags, or joins a string to something else.
bool holds_jinja(std::string_view text) {
  std::string tight(text);
  std::erase_if(tight, [](char c) { return c == ' ' || c == '\t' || c == '\n'; });
  const auto marks = {"{{", "}}", "{%", "'+", "'~", "\"+", "\"~"};
  return std::any_of(marks.begin(), marks.end(),
                     [&](const char* mark) { return tight.find(mark) != std::string::npos; });
}

/// The text of a system turn that the template spells out whole.
std::optional<std::string> literal_system_turn(std::string_view text, const ChatFormat& format) {
  for (auto at = text.find(format.system); at != std::string_view::npos; at = text.find(format.system)) {
    text.remove_prefix(at + format.system.size());
    const std::string_view turn = text.substr(0, text.find(format.end_of_turn.substr(0, 2)));
    const bool whole = text.substr(turn.size()).starts_with(format.end_of_turn);
    if (whole && !turn.empty() && !holds_jinja(turn)) return std::string(turn);
  }
  return format.default_system;
}

/// A file's template: its only one, or the default among named ones.
std::optional<std::string> template_in(const nlohmann::json& file) {
  const nlohmann::json found = file.value("chat_template", nlohmann::json());
  if (found.is_string()) return found.get<std::string>();
  for (const nlohmann::json& named : found) {
    if (named.at("name") == "default") return named.at("template").get<std::string>();
  }
  return std::nullopt;
}

/// Jinja reads CRLF as a line feed, and its strings have backslash escapes.
std::string unescaped(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const bool line_feed = text.starts_with("\r\n") || text.starts_with("\\n");
    const bool escaped = text.starts_with("\\\\") || text.starts_with("\\'") || text.starts_with("\\\"");
    plain += line_feed ? '\n' : text[escaped ? 1 : 0];
    text.remove_prefix(line_feed || escaped ? 2 : 1);
  }
  return plain;
}

}  // namespace

std::optional<std::string> read_chat_template(const std::filesystem::path& folder) {
  if (std::ifstream jinja{folder / "chat_template.jinja"}) {
    return std::string(std::istreambuf_iterator<char>(jinja), {});
  }
  for (const char* name : {"chat_template.json", "tokenizer_config.json"}) {
    if (!exists(folder / name)) continue;
    if (auto found = read_json(folder / name, template_in, kMaxTokenizerBytes)) return found;
  }
  return std::nullopt;
}

std::optional<ChatFormat> recognise_chat_format(std::string_view jinja) {
  const std::string chat_template = unescaped(jinja);
  for (ChatFormat& format : known_formats()) {
    if (chat_template.find(format.signature) == std::string::npos) continue;
    format.default_system = literal_system_turn(chat_template, format);
    return format;
  }
  return std::nullopt;
}

}  // namespace polyrope::vlm
