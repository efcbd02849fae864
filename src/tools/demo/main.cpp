// polyrope-demo: where a tiny trained model attends in a drawn scene, or any photo through one seeded layer.

#include <CLI/CLI.hpp>
#include <optional>

#include "tools/common/output_file.h"
#include "tools/common/terminal.h"
#include "tools/demo/photo.h"
#include "tools/demo/scene.h"

int main(int argc, char** argv) try {
  std::optional<std::string> image;
  std::string question = "What is below the red circle?", out = "attention.png";
  demo::PhotoSettings photo;

  CLI::App program(
      "Asks a tiny trained Qwen3-VL about a drawn scene, and shows where it attends.\n"
      "With --prompt, --at, or an IMAGE without --ask, takes a photo through one layer with seeded weights.");
  program.add_option("IMAGE", image, "Default: the scene, or for the seeded layer a cat");
  program.add_option("--out", out, "Receives the image with an attention map")->capture_default_str();
  CLI::Option* ask =
      program.add_option("--ask", question, "The question for the trained model")->capture_default_str();
  const CLI::Option* prompt = program.add_option("--prompt", photo.prompt, "The words after the photo")
                                  ->capture_default_str()
                                  ->excludes(ask);
  const CLI::Option* at =
      program.add_option("--at", photo.at, "X,Y from 0 to 1: the photo's token whose attention is drawn")
          ->delimiter(',')
          ->excludes(ask);
  program.set_version_flag("--version", POLYROPE_VERSION);
  try {
    program.parse(argc, argv);
    const bool seeded = *prompt || *at || (image && !*ask);
    const std::string file =
        image.value_or(seeded ? POLYROPE_EXAMPLES "/cat.jpg" : POLYROPE_EXAMPLES "/scenes/scene.png");
    polyrope::cli::require_other_file(out, file);
    if (seeded) {
      demo::show_photo(file, photo, out);
    } else {
      demo::show_scene(file, question, out);
    }
  } catch (const CLI::Success& help) {
    program.exit(help);
  }
  polyrope::cli::flush_output();
} catch (const std::exception& error) {
  std::fprintf(stderr, "polyrope-demo: %s\n", polyrope::cli::printable(error.what()).c_str());
  return 2;
}
