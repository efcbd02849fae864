#include "vlm/encoded_images.h"

#include <ranges>

#include "vlm/model_parts.h"

namespace polyrope::vlm {

void EncodedImages::keep_for(const Prompt& prompt) {
  std::set<std::string_view> used;
  for (const Picture& image : prompt.pictures()) {
    used.insert(image.digest);
    waiting.extract(image.digest);
  }
  std::erase_if(features, [&](const auto& entry) {
    return !used.contains(entry.first) && !waiting.contains(entry.first);
  });
}

std::vector<const Picture*> distinct_images(std::span<const Prompt> prompts) {
  std::set<std::string_view> seen;
  std::vector<const Picture*> images;
  for (const Prompt& prompt : prompts) {
    for (const Picture& image : prompt.pictures()) {
      if (seen.insert(image.digest).second) images.push_back(&image);
    }
  }
  return images;
}

std::vector<const Picture*> EncodedImages::missing(std::span<const Prompt> prompts) const {
  std::vector<const Picture*> images = distinct_images(prompts);
  std::erase_if(images, [&](const Picture* image) { return features.contains(image->digest); });
  return images;
}

Index EncodedImages::encode(Context& cpu, const Model& model, std::span<const Prompt> prompts, Type precision,
                            Packing packing, const Progress& progress) {
  // Enough to fill the threads and to share each pass over the weights. More would only take memory.
  const Index most_patches = packing == Packing::kEachAlone ? 0 : 2304;
  const PictureSettings& settings = model.convention().pictures;
  const auto patches_of = [&](const Picture* image) {
    return (image->frames[0].size() / settings.patch).area();
  };
  const std::vector<const Picture*> images = missing(prompts);
  Index done = 0;
  for (auto first = images.begin(), end = first; first != images.end(); first = end) {
    for (Index patches = patches_of(*end++);
         end != images.end() && patches + patches_of(*end) <= most_patches;)
      patches += patches_of(*end++);
    const VisionEncoder& encoder = *Model::Parts::of(model).encoder;
    std::vector<Features> encoded = encoder.encode(cpu, {first, end}, precision, [&] {
      done += end - first;
      if (progress) progress("encoding images", done, std::ssize(images) * encoder.depth());
    });
    for (auto&& [image, own] : std::views::zip(std::span(first, end), encoded))
      features.emplace(image->digest, std::make_shared<Features>(std::move(own)));
  }
  return std::ssize(images);
}

}  // namespace polyrope::vlm
