// Llama and the models of its architecture, such as SmolLM2. Their chat formats differ, so none is built in.
#include "vlm/models/family.h"

namespace polyrope::vlm {

Family llama_family() { return {}; }

}  // namespace polyrope::vlm
