#include "vlm/chat/conversation.h"

#include "base/require.h"
#include "vlm/model_parts.h"

namespace polyrope::vlm {

Conversation::Conversation(const Model& source, ChatOptions settings)
    : model(source),
      options(std::move(settings)),
      format(Model::Parts::of(model).template_files, Model::Parts::of(model).architecture, model.tokenizer(),
             options) {}

void Conversation::require_opening(std::span<const Message> messages) const {
  if (messages.empty()) return;
  require(!options.raw, "a raw prompt has no messages");
  require(!options.system || messages[0].role != "system",
          "the messages have a system turn already; leave out that one or the option (--system)");
}

}  // namespace polyrope::vlm
