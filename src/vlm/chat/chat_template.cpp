#include "vlm/chat/chat_template.h"

#include <algorithm>

#include "base/naming_file.h"
#include "base/strip.h"
#include "vlm/chat/jinja/unsupported.h"
#include "vlm/chat/json_values.h"

namespace polyrope::vlm {
namespace {

using jinja::Text;
using jinja::Value;

constexpr const char* kRawTemplate = "{{ messages | join(attribute='content') }}";
/// The text of a trial message. No filter of case or white space changes it.
constexpr std::string_view kTrialText = "20481024";
/// A trial has a few words, so a template that runs away on one is refused sooner.
constexpr jinja::Limits kTrialLimits{.steps = 1'000'000};

std::string name_of_template(const TemplateFiles& files, const ChatOptions& options) {
  if (options.chat_template) return options.chat_template->name;
  return files.file.empty() ? "the built-in chat template" : files.file.string();
}

jinja::Template parse_template(const TemplateFiles& files, const Family& family, const ChatOptions& options) {
  require(!options.raw || !options.chat_template, "a raw prompt has no chat template");
  require(!options.raw || !options.system, "a raw prompt has no system turn");
  if (options.raw) return jinja::Template(kRawTemplate);
  if (!options.chat_template && !files.source) {
    require(files.file.empty(), "{}: no chat template is named 'default'; give one with --chat-template",
            files.file.string());
    require(
        !family.usual_template.empty(),
        "this {} checkpoint has no chat template; give one with --chat-template, or use a raw prompt (--raw)",
        family.model_type);
  }
  const std::string saved =
      options.chat_template ? options.chat_template->jinja : files.source.value_or(family.usual_template);
  const std::string_view source = without_bom(saved);
  return naming_file(name_of_template(files, options), [&] {
    require(!stripped(source).empty(),
            "the template is empty; give one with --chat-template, or use a raw prompt (--raw)");
    return jinja::Template(source);
  });
}

/// Templates build tokens out of a role, as in '<|' + role + '|>', so a standard one counts as markup.
Text role_text(const std::string& role) {
  return jinja::from_utf8(role, is_standard_role(role) ? 0 : jinja::kUntrusted);
}

Value text_part(Text text) {
  // The key is untrusted so that a trial can tell when a template prints the whole part.
  return jinja::Dict{{U"type", U"text"}, {jinja::from_utf8("text", jinja::kUntrusted), std::move(text)}};
}

Turn trial_turn(const char* role, Turn::Form form) {
  return {.role = role, .form = form, .content = {jinja::from_utf8(kTrialText, jinja::kUntrusted)}};
}

/// Whether the trial text came through, and nothing else of its message.
bool shows_trial_text(Text rendered) {
  std::erase_if(rendered, [](char32_t c) { return !jinja::is_untrusted(c); });
  return !rendered.empty() && std::all_of(rendered.begin(), rendered.end(), jinja::is_digit);
}

}  // namespace

ChatTemplate::ChatTemplate(const TemplateFiles& files, const Architecture& architecture,
                           const Tokenizer& tokenizer, const ChatOptions& options)
    : name_(name_of_template(files, options)),
      template_(parse_template(files, architecture.family, options)),
      globals_{{U"tools", {}}, {U"documents", {}}, {U"add_generation_prompt", true}},
      placeholders_{placeholder_of(Media::kImage, architecture, tokenizer),
                    placeholder_of(Media::kVideo, architecture, tokenizer)},
      has_processor_(architecture.family.has_vision()),
      raw_(options.raw) {
  for (const auto& [name, token] : files.special_tokens)
    set_key(globals_, jinja::from_utf8(name), jinja::from_utf8(token));
  probe_content_forms();
  std::vector<Turn> opening{trial_turn("user", Turn::kEither)};
  if (options.system) opening.insert(opening.begin(), trial_turn("system", Turn::kEither));
  render_trial(opening);
  end_of_turn_ = probe_end_of_turn(tokenizer);
}

Text ChatTemplate::render(std::span<const Turn> turns, std::string_view variables) const {
  const jinja::Dict all = variables_of(turns, variables);
  return naming_file(name_, [&] { return template_.render(all); });
}

jinja::Dict ChatTemplate::variables_of(std::span<const Turn> turns, std::string_view variables) const {
  jinja::Dict all = globals_;
  for (const auto& [name, value] : parse_json_object(variables, "template_variables")) {
    require(name.text() != U"messages", "'messages' cannot be set as a template variable");
    const bool is_markup = name.text().ends_with(U"_token") && value.is(Value::kString);
    set_key(all, name, is_markup ? jinja::from_utf8(jinja::to_utf8(value.text())) : value);
  }
  jinja::List messages;
  for (const Turn& turn : turns) messages.push_back(message_of(turn));
  all.emplace_back(U"messages", std::move(messages));
  return all;
}

bool ChatTemplate::leaves_out(std::span<const Turn> turns, std::size_t index,
                              std::string_view variables) const {
  std::vector<Turn> changed(turns.begin(), turns.end());
  bool has_text = false;
  for (Turn::Piece& piece : changed[index].content) {
    auto* text = std::get_if<Text>(&piece);
    if (text == nullptr || jinja::without_leading_space(*text).empty()) continue;
    *text += jinja::from_utf8(kTrialText, jinja::kUntrusted);
    has_text = true;
  }
  return has_text && try_to_render(changed, variables) == try_to_render(turns, variables);
}

bool ChatTemplate::needs_opening(jinja::TextView rendered) const {
  // In transformers a tokenizer adds nothing to a rendered chat, but a processor adds a missing BOS token.
  const Value* bos = find_key(globals_, U"bos_token");
  return raw_ || (has_processor_ && (bos == nullptr || !rendered.starts_with(bos->text())));
}

Value ChatTemplate::message_of(const Turn& turn) const {
  jinja::Dict message{{U"role", role_text(turn.role)}};
  if (turn.form != Turn::kAbsent) message.emplace_back(U"content", content_of(turn));
  message.insert(message.end(), turn.fields.begin(), turn.fields.end());
  return message;
}

Text ChatTemplate::placeholder_text(const Media& media) const {
  return jinja::from_utf8(placeholders_[media.kind].with_markers);
}

Value ChatTemplate::content_of(const Turn& turn) const {
  Text joined;
  jinja::List parts;
  for (const Turn::Piece& piece : turn.content) {
    const auto* media = std::get_if<std::shared_ptr<const Media>>(&piece);
    const Text text = media != nullptr ? placeholder_text(**media) : std::get<Text>(piece);
    joined += text;
    const bool as_text = media == nullptr || !writes_placeholder_[(*media)->kind];
    parts.push_back(as_text ? text_part(text)
                            : jinja::Dict{{U"type", (*media)->kind == Media::kVideo ? U"video" : U"image"}});
  }
  // A processor's callers write the user's turn as a list, and a tokenizer's write it as a string.
  bool as_list =
      turn.form == Turn::kList || (turn.form == Turn::kEither && has_processor_ && turn.role == "user");
  if (reads_strings_ && !reads_lists_) as_list = false;
  if (reads_lists_ && !reads_strings_ && (turn.form == Turn::kEither || has_processor_)) as_list = true;
  return as_list ? Value(std::move(parts)) : Value(std::move(joined));
}

Text ChatTemplate::try_to_render(std::span<const Turn> turns, std::string_view variables,
                                 const jinja::Limits& limits) const {
  try {
    return template_.render(variables_of(turns, variables), limits);
  } catch (const Error&) {
    return {};
  }
}

Text ChatTemplate::render_trial(std::span<const Turn> turns) const {
  try {
    return template_.render(variables_of(turns, {}), kTrialLimits);
  } catch (const jinja::Unsupported& error) {
    fail("{}: {}", name_, error.what());
  } catch (const Error&) {
    return {};
  }
}

void ChatTemplate::probe_content_forms() {
  const Turn as_string = trial_turn("user", Turn::kString), as_list = trial_turn("user", Turn::kList);
  // Any error may come of the wrong form, as when a string's method is called on a list.
  const bool strings = shows_trial_text(try_to_render({&as_string, 1}, {}, kTrialLimits));
  const bool lists = shows_trial_text(try_to_render({&as_list, 1}, {}, kTrialLimits));
  for (const Media::Kind kind : {Media::kImage, Media::kVideo}) {
    if (placeholders_[kind].name.empty() || !lists) break;
    Turn with_media = as_list;
    with_media.content.insert(with_media.content.begin(), std::make_shared<const Media>(Media{.kind = kind}));
    const Text rendered = render_trial({&with_media, 1});
    writes_placeholder_[kind] =
        rendered.empty() || rendered.find(jinja::from_utf8(placeholders_[kind].name)) != jinja::kNowhere;
  }
  reads_strings_ = strings;
  reads_lists_ = lists;
}

std::optional<TokenId> ChatTemplate::probe_end_of_turn(const Tokenizer& tokenizer) const {
  // The answer alone is untrusted, so the markup after it is easy to find.
  const Turn question{.role = "user", .content = {Text(U"?")}};
  const Turn turns[] = {question, trial_turn("assistant", Turn::kEither), question};
  const Text rendered = render_trial(turns);
  const auto answer_end = std::find_if(rendered.rbegin(), rendered.rend(), jinja::is_untrusted).base();
  if (answer_end == rendered.begin()) return std::nullopt;
  TokenWriter writer(tokenizer);
  writer.markup(jinja::to_utf8(jinja::without_leading_space({answer_end, rendered.end()})));
  const std::vector<TokenId> ids = writer.take();
  return ids.empty() ? std::nullopt : tokenizer.added_token(tokenizer.bytes_of(ids[0]));
}

}  // namespace polyrope::vlm
