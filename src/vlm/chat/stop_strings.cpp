#include "vlm/chat/stop_strings.h"

#include <algorithm>

#include "base/require.h"
#include "polyrope/utf8_stream.h"

namespace polyrope::vlm {

StopStrings::StopStrings(std::vector<std::string> stops) : stops_(std::move(stops)) {
  for (const std::string& stop : stops_) {
    require(!stop.empty(), "a stop string is empty, so it would end every answer at once");
    require(Utf8Stream().push(stop) == stop, "a stop string is not valid UTF-8");
  }
}

std::string StopStrings::push(std::string_view text) {
  if (!found_.empty()) return "";
  held_ += text;
  std::size_t cut = held_.size();
  for (const std::string& stop : stops_) {
    if (const std::size_t at = held_.find(stop); at < cut) {
      cut = at;
      found_ = stop;
    }
  }
  if (!found_.empty()) return finish().substr(0, cut);

  const auto may_begin_one = [&](std::string_view ending) {
    return std::ranges::any_of(stops_, [&](const std::string& stop) { return stop.starts_with(ending); });
  };
  for (cut = 0; cut < held_.size() && !may_begin_one(std::string_view(held_).substr(cut));) ++cut;
  return std::exchange(held_, held_.substr(cut)).substr(0, cut);
}

}  // namespace polyrope::vlm
