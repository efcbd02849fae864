#pragma once

#include "tools/vlm/flags.h"

namespace polyrope::cli {

/// Prints a line for each request in the file of --batch, in order. If any failed, it throws at the end.
void answer_batch(const AskFlags& flags);

}  // namespace polyrope::cli
