#pragma once

#include "tools/common/commands.h"

namespace polyrope::cli {

void add_describe(CLI::App& program);
void add_positions(CLI::App& program);
void add_rotate(CLI::App& program);
void add_attend(CLI::App& program);
void add_diagnose(CLI::App& program);
void add_layout(CLI::App& program);
void add_bench(CLI::App& program);

}  // namespace polyrope::cli
