#pragma once

#include <ctime>
#include <string>
#include <string_view>

#include "polyrope/vlm/answer.h"
#include "tools/common/program.h"
#include "tools/server/http_error.h"

// The JSON that the server sends, in OpenAI's forms.

namespace polyrope::cli {

Json error_json(const HttpError& error);
Json model_json(const std::string& name, std::time_t created);

/// One answer, whole or as the chunks of a stream.
struct Completion {
  std::string id;
  std::string model;
  std::time_t created = 0;

  Json whole(const vlm::Answer& answer) const;

  Json role_chunk() const;
  Json text_chunk(std::string_view text) const;
  Json finish_chunk(const vlm::Answer& answer) const;
  Json usage_chunk(const vlm::Answer& answer) const;
};

}  // namespace polyrope::cli
