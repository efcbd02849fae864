#include <fmt/ranges.h>

#include "base/require.h"
#include "image/read.h"
#include "polyrope/overlay.h"
#include "polyrope/patches.h"
#include "polyrope/selection.h"
#include "tools/common/layout_json.h"
#include "tools/common/output_file.h"
#include "tools/common/segments.h"
#include "tools/polyrope/subcommands.h"

namespace polyrope::cli {
namespace {

void print_hit_regions(const std::vector<HitRegion>& regions) {
  fmt::print(R"(,"hit_regions":[)");
  for (const auto& [box, element] : regions) {
    fmt::print(R"({}{{"box":[{},{},{},{}],"element":{}}})", &box == &regions[0].box ? "" : ",", box.left,
               box.top, box.right, box.bottom, element ? fmt::to_string(*element) : "null");
  }
  fmt::print("]");
}

/// What follows an element's text: " #7 checked".
std::string id_and_states(const LayoutElement& element) {
  return fmt::format("{}{}{}{}",
                     element.id.empty() || element.role == "text" ? "" : " #" + printable(element.id),
                     !element.checked   ? ""
                     : *element.checked ? " checked"
                                        : " unchecked",
                     element.focused ? " focused" : "", element.enabled ? "" : " disabled");
}

void print_elements(const Layout& page) {
  constexpr int kDeepestIndent = 20;
  fmt::print("  left    top  right bottom   (* takes clicks)\n");
  for (const LayoutElement& element : page.elements) {
    const Box& box = element.box;
    fmt::print("{:6.0f} {:6.0f} {:6.0f} {:6.0f} {} {:{}}{}{}{}\n", box.left, box.top, box.right, box.bottom,
               element.interactive ? '*' : ' ', "", std::min(element.depth, kDeepestIndent),
               printable(element.role), element.text.empty() ? "" : " \"" + printable(element.text) + '"',
               id_and_states(element));
  }
  fmt::print("{} elements in {}x{} pixels; dropped {} hidden, {} empty and {} off screen\n",
             page.elements.size(), page.size.width, page.size.height, page.dropped.hidden, page.dropped.empty,
             page.dropped.off_screen);
}

struct ShowLayout {
  std::string file;
  std::optional<std::string> size;
  LayoutOptions reading;
  std::string model = "qwen3-vl";
  SelectOptions selecting;
  std::optional<std::string> drawing;
  bool json = false;

  void add_to(CLI::App& command) {
    command
        .add_option(
            "FILE", file,
            "An Android, iOS or Chrome tree, the output of OCR, pdftotext or OmniParser, or a list of boxes")
        ->required();
    CLI::Option* image = command.add_option_function<std::string>(
        "--image", [this](const std::string& name) { reading.picture = name; },
        "The screenshot: fit the boxes to it, and select its tokens");
    command.add_option("--size", size, "The screenshot's WIDTHxHEIGHT")->excludes(image);
    command.add_option("--orientation", reading.orientation,
                       "The EXIF orientation that makes the boxes upright");
    command.add_option("--page", reading.page, "Only this page, counted from 1");
    command.add_option("--model", model, "Whose token grid to use")->capture_default_str()->needs(image);
    command.add_option("--keep", selecting.keep, "The share of tokens to keep. Default: those with content")
        ->needs(image);
    command.add_option("--draw", drawing, "Write the screenshot here, with the elements and the tokens")
        ->needs(image);
    add_json_flag(command, json);
  }

  void run() {
    if (drawing) require_other_file(*drawing, reading.picture.value_or(""));
    if (size) {
      reading.size = parse_size(*size);
      require(reading.size.has_value(), "--size is '{}', but must be WIDTHxHEIGHT", *size);
    }
    const cv::Mat screenshot = reading.picture ? read_scan(*reading.picture, reading.page).bgr : cv::Mat();
    if (reading.picture) reading.size = screenshot.size();
    const std::vector<Layout> pages = read_pages(file, reading);

    OverlayOptions tokens;
    if (reading.picture) {
      require(pages.size() == 1, "{}: it has {} pages; choose the image's with --page", file, pages.size());
      const PictureSettings settings = Convention::load(model).pictures;
      require(settings.sizing == Sizing::kArea,
              "--model {} has no single grid of tokens for an image; choose one that has, such as --model "
              "qwen3-vl, or give --size in place of --image to list the elements alone",
              model);
      selecting.layout = pages.data();
      tokens = {grid_of(image_size(screenshot.size(), settings), settings),
                select_tokens(screenshot, settings, selecting)};
    }
    if (drawing) write_image(*drawing, draw_layout(screenshot, pages[0], tokens));

    if (json) {
      print_json(pages, tokens);
    } else {
      print(pages, tokens);
    }
    for (std::size_t i = 0; i < pages.size(); ++i) {
      const std::string& doubt = pages[i].warning;
      if (i == 0 || doubt != pages[i - 1].warning)
        warn(i == 0 || doubt.empty() ? doubt : fmt::format("page {}: {}", i + 1, doubt));
    }
  }

  static void print(const std::vector<Layout>& pages, const OverlayOptions& tokens) {
    for (std::size_t i = 0; i < pages.size(); ++i) {
      if (pages.size() > 1) fmt::print("page {}\n", i + 1);
      print_elements(pages[i]);
    }
    if (!tokens.grid) return;
    fmt::print("{} of {} x {} = {} tokens kept ({:.0f}%)\n", tokens.kept->size(), tokens.grid->rows,
               tokens.grid->columns, tokens.grid->tokens(),
               100.0 * tokens.kept->size() / tokens.grid->tokens());
  }

  /// Element by element, so that no tree of them all is built.
  static void print_json(const std::vector<Layout>& pages, const OverlayOptions& tokens) {
    fmt::print(R"({{"width":{},"height":{},"elements":[)", pages[0].size.width, pages[0].size.height);
    Json sizes = Json::array();
    Dropped dropped;
    Index printed = 0;
    for (const Layout& each : pages) {
      sizes.push_back({{"width", each.size.width}, {"height", each.size.height}});
      dropped = {dropped.hidden + each.dropped.hidden, dropped.empty + each.dropped.empty,
                 dropped.off_screen + each.dropped.off_screen};
      const Index first = printed;
      for (const LayoutElement& element : each.elements) {
        Json entry = element_as_json(element, first);
        if (pages.size() > 1) entry["page"] = sizes.size();
        fmt::print("{}{}", printed++ > 0 ? "," : "", to_text(entry));
      }
    }
    fmt::print(R"(],"dropped":{{"hidden":{},"empty":{},"off_screen":{}}})", dropped.hidden, dropped.empty,
               dropped.off_screen);
    if (pages.size() > 1) fmt::print(R"(,"pages":{})", to_text(sizes));
    if (pages.size() == 1 && !pages[0].hit_regions.empty()) print_hit_regions(pages[0].hit_regions);
    if (tokens.grid) {
      fmt::print(R"(,"tokens":{{"rows":{},"columns":{},"kept":[{}]}})", tokens.grid->rows,
                 tokens.grid->columns, fmt::join(*tokens.kept, ","));
    }
    fmt::print("}}\n");
  }
};

}  // namespace

void add_layout(CLI::App& program) {
  add_command<ShowLayout>(program, "layout",
                          "Print the elements of a screen or a page, and draw them with the tokens");
}

}  // namespace polyrope::cli
