#pragma once

#include <pugixml.hpp>

#include "tools/polyrope/polyrope.h"

namespace polyrope::testing {

using Numbers = std::vector<double>;

class PlotCommand : public ::testing::Test {
 protected:
  Words plot(const Words& words, const std::string& name = "figure.svg") const {
    return Words{"plot"} + words + Words{"--out", folder / name};
  }

  pugi::xml_document last_figure() const {
    pugi::xml_document svg;
    EXPECT_TRUE(svg.load_file((folder / "figure.svg").c_str()));
    return svg;
  }

  std::string title() const { return last_figure().child("svg").child_value("title"); }

  /// Of each text element of the last figure.
  Words texts() const {
    const pugi::xml_document svg = last_figure();
    Words found;
    for (const pugi::xml_node text : svg.child("svg").children("text"))
      found.emplace_back(text.child_value());
    return found;
  }

  void expect_no_figure(const Words& words, const std::string& cause) const {
    expect_refusal(plot(words, "refused.svg"), cause);
    EXPECT_FALSE(std::filesystem::exists(folder / "refused.svg"));
  }

  static auto near(const Numbers& expected, double tolerance) {
    return ::testing::Pointwise(::testing::DoubleNear(tolerance), expected);
  }

  ScratchFolder folder;
};

}  // namespace polyrope::testing
