#pragma once

#include <string>

namespace demo {

/// Asks the model of examples/scenes about an image, as trained and with h and w swapped. Prints both
/// answers, and draws the attention behind them into `out`.
void show_scene(const std::string& file, const std::string& question, const std::string& out);

}  // namespace demo
