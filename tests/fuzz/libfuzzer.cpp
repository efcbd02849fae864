// What libFuzzer calls. Its program takes --target=NAME, and with --seeds=FOLDER writes that target's seeds.

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <span>

#include "fuzz/targets.h"

namespace {

polyrope::fuzz::Target chosen_target;

std::string_view value_of(std::string_view flag, std::span<char*> arguments) {
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(flag)) return argument.substr(flag.size());
  }
  return {};
}

}  // namespace

extern "C" {

[[gnu::weak]] std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t max_size);

int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  const std::span<char*> arguments(*argv, *argc);
  for (const polyrope::fuzz::Target& target : polyrope::fuzz::targets()) {
    if (target.name == value_of("--target=", arguments)) chosen_target = target;
  }
  if (chosen_target.name.empty()) {
    for (const polyrope::fuzz::Target& target : polyrope::fuzz::targets()) std::cout << target.name << '\n';
    std::exit(2);
  }
  if (const std::filesystem::path folder = value_of("--seeds=", arguments); !folder.empty()) {
    int number = 0;
    for (const std::string& seed : chosen_target.seeds())
      std::ofstream(folder / ("seed-" + std::to_string(++number)), std::ios::binary) << seed;
  }
  return 0;
}

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  accepts(chosen_target, {reinterpret_cast<const char*>(data), size});
  return 0;
}

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t max_size,
                                    unsigned seed) {
  std::minstd_rand random(seed);
  if (random() % 2 == 0) return LLVMFuzzerMutate(data, size, max_size);
  const std::string changed = polyrope::fuzz::with_an_edge_value({data, data + size}, random);
  return changed.copy(reinterpret_cast<char*>(data), max_size);
}
}
