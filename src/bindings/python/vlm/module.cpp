// A module apart from the others, so that only those who run models load the libraries that those need.
#include "bindings/python/vlm/vlm.h"

NB_MODULE(_vlm, module) {
  using namespace polyrope::python;

  nb::module_::import_("polyrope._core");  // for Convention, and its translation of errors
  bind_calls(module);
  bind_questions(module);
  bind_answers(module);
  bind_model(module);
  bind_chat(module);
}
