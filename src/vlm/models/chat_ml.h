// The Qwen families' chat template, for checkpoints that come with none.
#pragma once

#include <string>

namespace polyrope::vlm {

/// ChatML, with the Qwen-VL placeholders.
inline constexpr const char* kChatMl = R"(
{%- for message in messages %}
  {{- '<|im_start|>' + message.role + '\n' }}
  {%- if message.content is string %}
    {{- message.content }}
  {%- else %}
    {%- for part in message.content %}
      {{- part.text if part.type == 'text' else '<|vision_start|><|' + part.type + '_pad|><|vision_end|>' }}
    {%- endfor %}
  {%- endif %}
  {{- '<|im_end|>\n' }}
{%- endfor %}
{{- '<|im_start|>assistant\n' if add_generation_prompt }})";

/// The same, with the default system turn of Qwen2 and Qwen2.5.
inline std::string helpful_chat_ml() {
  return R"({{ '<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n' if messages[0].role != 'system' }})" +
         std::string(kChatMl);
}

}  // namespace polyrope::vlm
