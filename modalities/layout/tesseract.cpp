#include <algorithm>
#include <array>

#include "layout/readers.h"

namespace polyrope::layout {
namespace {

enum Column { kLevel, kLeft, kTop, kWidth, kHeight, kText };
constexpr std::array<std::string_view, 6> kColumnNames = {"level", "left", "top", "width", "height", "text"};
constexpr int kPageLevel = 1;
constexpr int kWordLevel = 5;

/// Tesseract escapes nothing, so "so" is a word with its quotation marks. A spreadsheet saves that word as
/// """so""", and may quote every cell.
std::string unquoted(std::string_view cell, bool all_quoted) {
  if (cell.size() < 2 || cell.front() != '"' || cell.back() != '"') return std::string(cell);
  std::string text;
  for (std::size_t at = 1; at + 1 < cell.size(); ++at) {
    text += cell[at];
    if (cell[at] != '"') continue;
    ++at;
    if (at + 1 == cell.size() || cell[at] != '"') return std::string(cell);
  }
  return all_quoted || text.contains('"') ? text : std::string(cell);
}

class TesseractReader {
 public:
  std::vector<Draft> read(std::string_view table) {
    for (const std::string_view row : split(table, '\n')) {
      ++line_;
      if (trimmed(row).empty() || row == header_) continue;
      cells_ = split(row, '\t');
      if (header_.empty()) {
        read_header(row);
      } else {
        read_row();
      }
    }
    require(!pages_.empty(), "the table has no rows");
    return std::move(pages_);
  }

 private:
  void read_header(std::string_view row) {
    header_ = row;
    all_quoted_ = row.starts_with('"');
    header_cells_ = cells_.size();
    std::vector<std::string> names;
    names.reserve(cells_.size());
    for (const std::string_view name : cells_) names.push_back(lower_case(unquoted(trimmed(name), true)));
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      columns_[i] = std::find(names.begin(), names.end(), kColumnNames[i]) - names.begin();
      require(
          columns_[i] < names.size(),
          "line {}: this is not XML, JSON, OmniParser's lines or Tesseract's TSV, whose header has a \"{}\" "
          "column between tabs",
          line_, kColumnNames[i]);
    }
  }

  /// Editors strip the tab before an empty last cell.
  std::string cell(Column column) const {
    return columns_[column] < cells_.size() ? unquoted(trimmed(cells_[columns_[column]]), all_quoted_) : "";
  }

  double number(Column column) const {
    return number_in(kColumnNames[column], cell(column), [&] { return fmt::format("line {}", line_); });
  }

  void read_row() {
    while (cells_.size() > header_cells_ && trimmed(cells_.back()).empty()) cells_.pop_back();
    require(cells_.size() <= header_cells_ && cells_.size() + 1 >= header_cells_,
            "line {} has {} cells, but the header has {}", line_, cells_.size(), header_cells_);
    const double level = number(kLevel), left = number(kLeft), top = number(kTop);
    const Box box{left, top, left + number(kWidth), top + number(kHeight)};
    require(level >= kPageLevel && level <= kWordLevel, "line {}: level is {}, but must be from 1 to 5",
            line_, level);
    if (level == kPageLevel || level == kWordLevel) require_few_elements(++count_);
    if (level == kPageLevel) {
      pages_.emplace_back(Draft{.stored_pixels = true}).reach(box);
    } else if (level == kWordLevel) {
      require(!pages_.empty(), "line {}: a word comes before the row of level 1 that gives its page's size",
              line_);
      pages_.back().add_word(box, cell(kText));
    }
  }

  std::string_view header_;
  std::size_t header_cells_ = 0;
  bool all_quoted_ = false;
  std::array<std::size_t, kColumnNames.size()> columns_{};
  Index line_ = 0;
  std::vector<std::string_view> cells_;
  std::vector<Draft> pages_;
  std::size_t count_ = 0;  // of pages and words
};

}  // namespace

std::vector<Draft> read_tesseract(std::string_view table) { return TesseractReader().read(table); }

}  // namespace polyrope::layout
