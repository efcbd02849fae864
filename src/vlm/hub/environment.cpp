// The variables and their precedence are those of huggingface_hub. An empty variable counts as unset.

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <initializer_list>
#include <sstream>

#include "base/letter_case.h"
#include "base/strip.h"
#include "polyrope/vlm/hub.h"

namespace polyrope::vlm {
namespace {

/// The value of the first of `names` that is set.
std::string variable(std::initializer_list<const char*> names, const std::string& otherwise = "") {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return otherwise;
}

bool is_on(std::initializer_list<const char*> names) {
  const std::string value = lower_case(variable(names));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

std::chrono::seconds seconds_in(const char* name, std::chrono::seconds otherwise) {
  const std::string text = variable({name});
  long seconds = 0;
  std::from_chars(text.data(), text.data() + text.size(), seconds);
  return seconds > 0 ? std::chrono::seconds(seconds) : otherwise;
}

/// Replaces a leading ~ or ~user, as Python's os.path.expanduser does.
std::string expand_user(const std::string& path) {
  if (!path.starts_with('~')) return path;
  const std::size_t end = std::min(path.find('/'), path.size());
  const std::string user = path.substr(1, end - 1);
  if (const std::string home = variable({"HOME"}); user.empty() && !home.empty())
    return home + path.substr(end);

  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> strings{};
  if (user.empty()) {
    getpwuid_r(getuid(), &entry, strings.data(), strings.size(), &found);
  } else {
    getpwnam_r(user.c_str(), &entry, strings.data(), strings.size(), &found);
  }
  return found == nullptr ? path : found->pw_dir + path.substr(end);
}

/// Replaces $NAME and ${NAME} where NAME is set, as Python's os.path.expandvars does.
std::string expand_variables(std::string path) {
  for (std::size_t at = path.find('$'); at != std::string::npos; at = path.find('$', at)) {
    const bool braced = path[at + 1] == '{';
    const std::size_t first = at + (braced ? 2 : 1);
    std::size_t end = first;
    while (std::isalnum(static_cast<unsigned char>(path[end])) != 0 || path[end] == '_') ++end;
    const char* value = std::getenv(path.substr(first, end - first).c_str());
    if (value == nullptr || (braced && path[end] != '}')) {
      at = end;
      continue;
    }
    path.replace(at, end + (braced ? 1 : 0) - at, value);
    at += std::string_view(value).size();
  }
  return path;
}

std::filesystem::path path_in(std::initializer_list<const char*> names, const std::string& otherwise) {
  return expand_variables(expand_user(variable(names, otherwise)));
}

/// A token has no white space inside, so its first word is all of it.
std::string first_word(std::istream&& text) {
  std::string word;
  text >> word;
  return std::string(without_bom(word));
}

/// Reads "hf_token = ..." under "[oauth-PROFILE]".
std::string token_of_profile(const std::filesystem::path& stored_tokens, const std::string& profile) {
  std::ifstream file(stored_tokens);
  bool inside = false;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with('[')) inside = line.starts_with("[oauth-" + profile + "]");
    if (inside && line.starts_with("hf_token")) {
      return first_word(std::istringstream(line.substr(line.find('=') + 1)));
    }
  }
  return {};
}

std::string find_token(const std::filesystem::path& home) {
  if (is_on({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) return {};
  const std::filesystem::path file = path_in({"HF_TOKEN_PATH"}, home / "token");
  if (const std::string profile = variable({"HF_PROFILE"}); !profile.empty()) {
    return token_of_profile(file.parent_path() / "stored_tokens", profile);
  }
  const std::string given = first_word(std::istringstream(variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"})));
  return given.empty() ? first_word(std::ifstream(file)) : given;
}

}  // namespace

Hub Hub::from_environment() {
  const std::filesystem::path home =
      path_in({"HF_HOME"}, variable({"XDG_CACHE_HOME"}, "~/.cache") + "/huggingface");
  Hub hub;
  hub.endpoint = variable({"HF_ENDPOINT"}, hub.endpoint);
  hub.endpoint.erase(hub.endpoint.find_last_not_of('/') + 1);
  hub.token = find_token(home);
  hub.cache = path_in({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, home / "hub");
  hub.offline = is_on({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"});
  hub.etag_timeout = seconds_in("HF_HUB_ETAG_TIMEOUT", hub.etag_timeout);
  hub.download_timeout = seconds_in("HF_HUB_DOWNLOAD_TIMEOUT", hub.download_timeout);
  hub.certificates = variable({"SSL_CERT_FILE"});
  hub.symlinks = !is_on({"HF_HUB_DISABLE_SYMLINKS"});
  hub.reports_progress = !is_on({"HF_HUB_DISABLE_PROGRESS_BARS"});
  return hub;
}

}  // namespace polyrope::vlm
