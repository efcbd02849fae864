// The released forms of a tokenizer.json, on small vocabularies: see make_forms.py.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "support/scratch_folder.h"

namespace polyrope::testing {

inline nlohmann::json text_file(const std::string& name) {
  return nlohmann::json::parse(contents_of(POLYROPE_TEST_DATA "/text/" + name + ".json"));
}

inline nlohmann::json tokenizer_form(const std::string& name) {
  const nlohmann::json form = text_file("forms")["forms"].at(name);
  nlohmann::json file = text_file(form["base"]);
  file.merge_patch(form["patch"]);
  return file;
}

}  // namespace polyrope::testing
