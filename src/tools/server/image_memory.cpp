#include "tools/server/image_memory.h"

#include "tools/server/http_error.h"
#include "vlm/cancelling.h"

namespace polyrope::cli {

ImageMemory::Lease ImageMemory::turn_to_decode(const std::function<bool()>& cancelled) {
  while (!turns_.try_acquire_for(vlm::kCancelInterval)) vlm::throw_if(cancelled);
  return {nullptr, [this](void*) { turns_.release(); }};
}

ImageMemory::Lease ImageMemory::hold(const vlm::Prompt& prompt) {
  const std::size_t bytes = prompt.pixel_bytes(), others = held_.fetch_add(bytes);
  Lease lease(nullptr, [this, bytes](void*) { held_ -= bytes; });
  if (bytes == 0 || others == 0 || others + bytes <= budget_) return lease;
  throw HttpError(429, "queue_full",
                  "other requests' images fill the memory for them (--image-budget); try again");
}

}  // namespace polyrope::cli
