#pragma once

#include "base/bounds.h"
#include "tools/common/commands.h"
#include "tools/common/model_flags.h"
#include "tools/common/output_file.h"
#include "tools/plot/canvas.h"
#include "tools/plot/figure_file.h"

namespace polyrope::cli {

/// The command for a figure, which is a struct with add_to(CLI::App&) to declare its own flags, and
/// draw(Canvas&), which returns the numbers that it drew.
template <class Figure>
struct FigureCommand {
  Figure figure;
  std::string out;
  PageOptions page;
  bool json = false;

  void add_to(CLI::App& command) {
    figure.add_to(command);
    out = command.get_name() + ".svg";
    command.add_option("-o,--out", out, "An .svg, .pdf or .png file")->capture_default_str();
    command.add_option("--width", page.inches, "In inches. The letters keep their size")
        ->capture_default_str();
    command.add_option("--dpi", page.dpi, "Of a PNG, and of the images in a figure")->capture_default_str();
    command.add_option("--title", page.title, "Your own title");
    command.add_flag("--no-heading", page.without_heading,
                     "Leave the title and the note to your own caption");
    add_json_flag(command, json);
  }

  void run() {
    require_within("--width", page.inches, 3, 16);
    require_within("--dpi", page.dpi, 50, 600);
    if constexpr (requires { figure.image; }) require_other_file(out, figure.image.value_or(""));
    const FigureFile file(out);
    Canvas canvas(page);
    Json numbers = figure.draw(canvas);
    file.write(canvas);
    numbers["file"] = out;
    fmt::print("{}\n", json ? to_text(numbers) : "wrote " + printable(out));
  }
};

/// What follows a model's name in a title: the vision encoder and the layer, if they were chosen.
inline std::string table_label(const TableFlags& table) {
  return (table.tower == Tower::kVision ? ", vision encoder" : "") +
         (table.layer ? fmt::format(", layer {}", *table.layer) : "");
}

inline void require_rotation(const Convention& convention, const RotaryTable& table) {
  require(!table.pairs.empty(), "this layer of {} rotates nothing, so there is nothing to draw",
          convention.name);
}

void add_split(CLI::App& program);
void add_coordinates(CLI::App& program);
void add_decay(CLI::App& program);
void add_score_map(CLI::App& program);
void add_lengths(CLI::App& program);
void add_attention(CLI::App& program);
void add_rotation(CLI::App& program);
void add_encodings(CLI::App& program);

}  // namespace polyrope::cli
