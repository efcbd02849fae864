// A module apart from the core's, so that importing polyrope loads no image library.
#include "bindings/python/modalities/modalities.h"

NB_MODULE(_modalities, module) {
  using namespace polyrope::python;

  nb::module_::import_("polyrope._core");  // for its types, and its translation of errors
  bind_images(module);
  bind_transforms(module);
  bind_layouts(module);
  bind_layout_prompts(module);
}
