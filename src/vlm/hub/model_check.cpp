#include "vlm/hub/model_check.h"

namespace polyrope::vlm {
namespace {

thread_local std::filesystem::path last_accepted;

}  // namespace

bool checks_as_model(const CheckpointCheck& check, const std::filesystem::path& folder) {
  last_accepted.clear();
  check(folder);
  return last_accepted == folder;
}

void note_model_check(const std::filesystem::path& folder) { last_accepted = folder; }

}  // namespace polyrope::vlm
