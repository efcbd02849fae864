// What the files of the module polyrope._vlm share. It is private: polyrope/vlm.py is its face.
#pragma once

#include "bindings/python/vlm/calls.h"

namespace polyrope::python {

/// A question, as Python puts it together. It owns its pixels.
struct Parts {
  std::vector<vlm::Part> parts;
};

struct Messages {
  std::vector<vlm::Message> messages;
};

inline vlm::AnswerOptions watched_by(const Cancellation& cancellation, vlm::AnswerOptions options) {
  options.cancelled = cancellation.watcher();
  return options;
}

/// For text that may quote a file's name, which need not be UTF-8.
inline nb::str lenient_str(std::string_view text) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), text.size(), "replace"));
}

void bind_questions(nb::module_& module);
void bind_answers(nb::module_& module);
void bind_model(nb::module_& module);
void bind_chat(nb::module_& module);

}  // namespace polyrope::python
