#pragma once

#include <string>
#include <string_view>

#include "polyrope/types.h"

namespace polyrope::layout {

/// Reads JSON in place, for files that are mostly members that no reader uses. Skipping those takes a
/// fraction of the time that building a tree would. What is skipped is not checked. Errors name a line.
class JsonCursor {
 public:
  /// `text` must outlive the cursor.
  explicit JsonCursor(std::string_view text, std::size_t offset = 0) : text_(text), at_(offset) {}

  std::size_t offset() const { return at_; }
  /// The first character of the next value, or 0 at the end.
  char peek();

  /// Calls read(key) for each member that is not null. The value is skipped if `read` leaves it. Keys come
  /// as they are spelt, with any escapes.
  template <class Read>
  void for_each_member(const Read& read) {
    for (bool more = open('{', '}', "an object"); more; more = next('}')) {
      const std::string_view key = quoted();
      expect(':', "a colon");
      read_or_skip([&] { read(key.substr(1, key.size() - 2)); });
    }
  }

  /// The same for a list, with read().
  template <class Read>
  void for_each_item(const Read& read) {
    for (bool more = open('[', ']', "a list"); more; more = next(']')) read_or_skip(read);
  }

  std::string string();
  bool boolean();
  Index integer();
  void skip();

 private:
  template <class Read>
  void read_or_skip(const Read& read) {
    const bool is_null = peek() == 'n';
    const std::size_t start = at_;
    if (!is_null) read();
    if (at_ == start) skip();
  }

  /// Both tell whether an entry follows.
  bool open(char opening, char closing, std::string_view wanted);
  bool next(char closing);
  /// A string as it is spelt, with its quotes.
  std::string_view quoted();
  bool take(char c);
  void expect(char c, std::string_view wanted);
  [[noreturn]] void refuse(std::string_view wanted) const;

  std::string_view text_;
  std::size_t at_;
};

}  // namespace polyrope::layout
