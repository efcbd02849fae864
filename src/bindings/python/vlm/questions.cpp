#include <nanobind/stl/map.h>

#include "bindings/python/pixels.h"
#include "bindings/python/vlm/vlm.h"

namespace polyrope::python {
namespace {

/// JSON cannot hold Python's images and paths. Each stands there as a text part that is a key of `objects`.
Messages messages_of(std::string_view json, const std::map<std::string, Parts>& objects) {
  const auto refuse = [](const std::filesystem::path& file) {
    fail("the str \"{:.200}\" is not read as a file's name; give a pathlib.Path, an image or a data: URL",
         file.string());
  };
  std::vector<vlm::Message> messages = vlm::parse_messages(json, {.read_files = true, .on_file = refuse});
  for (vlm::Message& message : messages) {
    auto* parts = std::get_if<std::vector<vlm::Part>>(&message.content);
    if (parts == nullptr) continue;
    for (vlm::Part& part : std::exchange(*parts, {})) {
      const auto* text = std::get_if<std::string>(&part);
      if (text != nullptr && objects.contains(*text)) {
        parts->append_range(objects.at(*text).parts);
      } else {
        parts->push_back(std::move(part));
      }
    }
  }
  return {std::move(messages)};
}

}  // namespace

void bind_questions(nb::module_& module) {
  using Path = std::filesystem::path;

  nb::class_<Parts>(module, "Parts")
      .def(nb::init<>())
      .def("add_text", [](Parts& self, std::string text) { self.parts.emplace_back(std::move(text)); })
      .def("add_pixels",
           [](Parts& self, const Pixels& pixels) {
             self.parts.emplace_back(at_work([&] { return copy_as_bgr(pixels); }));
           })
      .def("add_file",
           [](Parts& self, const Path& file) {
             self.parts.append_range(at_work([&] { return read_images(file); }));
           })
      .def(
          "add_video",
          [](Parts& self, Path source, std::optional<double> fps, std::optional<Index> max_frames,
             std::optional<Index> max_pixels, std::optional<double> folder_fps,
             std::optional<Index> total_tokens) {
            self.parts.emplace_back(
                vlm::Video{std::move(source), {fps, max_frames, max_pixels, folder_fps, total_tokens}});
          },
          "source"_a, "fps"_a.none(), "max_frames"_a.none(), "max_pixels"_a.none(), "folder_fps"_a.none(),
          "total_tokens"_a.none());

  nb::class_<Messages>(module, "Messages");  // NOLINT(bugprone-unused-raii): it registers the type
  module.def("parse_messages", [](std::string_view json, const std::map<std::string, Parts>& objects) {
    return at_work([&] { return messages_of(json, objects); });
  });
}

}  // namespace polyrope::python
