#include "polyrope/rotate.h"

#include "base/naming_file.h"
#include "tools/common/tensor_files.h"
#include "tools/polyrope/subcommands.h"

namespace polyrope::cli {
namespace {

struct Rotate {
  FileFlags flags;

  void add_to(CLI::App& command) {
    flags.add_to(command,
                 "Safetensors with q and perhaps k as [token, head, channel], and positions as [token, axis]",
                 "Receives q and k, rotated, in the types that they came in");
  }

  void run() const {
    const TensorInput input(flags.model, flags.in);
    const Angles angles = input.angles(input.all());
    Context cpu(flags.context);

    std::map<std::string, std::vector<std::byte>> memory;
    std::map<std::string, StoredTensor> rotated;
    for (const std::string name : {"q", "k"}) {
      if (name == "k" && !input.file.contains(name)) continue;
      const ConstView original = input.rotatable(name);
      const auto bytes = stored(original).bytes;
      memory[name].assign(bytes.begin(), bytes.end());
      const View x(memory[name].data(), original.type(), original.shape());
      naming_file(flags.in, [&] { rotate(cpu, angles, x); });
      rotated[name] = stored(x);
    }
    flags.write(rotated);
    warn_if_too_long(input.convention, *input.table.length);
  }
};

}  // namespace

void add_rotate(CLI::App& program) {
  add_command<Rotate>(program, "rotate", "Rotate the queries and keys in a safetensors file");
}

}  // namespace polyrope::cli
