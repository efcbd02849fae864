#pragma once

#include "tools/vlm/assistant.h"

namespace polyrope::cli {

/// Reads questions and commands from standard input until it ends or says /exit. `first` holds what is
/// attached to the first question. If the input is no terminal and a line was refused, it throws at the end.
void converse(Assistant& assistant, Question first);

}  // namespace polyrope::cli
