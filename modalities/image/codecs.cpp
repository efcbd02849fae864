#include "image/codecs.h"

#include <dlfcn.h>

#include <filesystem>
#include <opencv2/core/utility.hpp>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/videoio.hpp>
#include <string_view>

#include "base/require.h"

namespace polyrope::codecs {
namespace {

/// The module's library lies beside the core library that is in use, and so is of the same build.
std::filesystem::path library_of(std::string_view module) {
  constexpr std::string_view kCore = "libopencv_core";
  Dl_info core{};
  const std::filesystem::path file = dladdr(&cv::getBuildInformation(), &core) != 0 ? core.dli_fname : "";
  const std::string name = file.filename();
  require(name.starts_with(kCore),
          "pictures and video need OpenCV as shared libraries, but its core is in {}", file.string());
  return file.parent_path() / fmt::format("libopencv_{}{}", module, name.substr(kCore.size()));
}

/// `symbol` is the function's name as `nm -D` lists it. The library stays loaded.
template <class Function>
Function* function_of(std::string_view module, const char* symbol) {
  void* library = dlopen(library_of(module).c_str(), RTLD_LAZY);
  void* function = library != nullptr ? dlsym(library, symbol) : nullptr;
  if (function == nullptr) fail("cannot load OpenCV's {} module: {}", module, dlerror());
  return reinterpret_cast<Function*>(function);
}

}  // namespace

cv::Mat decode(cv::InputArray bytes, int flags) {
  return function_of<cv::Mat(cv::InputArray, int)>("imgcodecs", "_ZN2cv8imdecodeERKNS_11_InputArrayEi")(
      bytes, flags);
}

bool can_encode(const std::string& file_name) {
  constexpr const char* kSymbol =
      "_ZN2cv15haveImageWriterERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE";
  return function_of<decltype(cv::haveImageWriter)>("imgcodecs", kSymbol)(file_name);
}

bool encode(const std::string& extension, cv::InputArray image, std::vector<uchar>& bytes) {
  constexpr const char* kSymbol =
      "_ZN2cv8imencodeERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEERKNS_11_InputArrayE"
      "RSt6vectorIhSaIhEERKSB_IiSaIiEE";
  return function_of<decltype(cv::imencode)>("imgcodecs", kSymbol)(extension, image, bytes, {});
}

std::unique_ptr<cv::VideoCapture> new_video_capture() {
  auto* construct = function_of<void(void*)>("videoio", "_ZN2cv12VideoCaptureC1Ev");
  void* memory = ::operator new(sizeof(cv::VideoCapture));
  construct(memory);
  return std::unique_ptr<cv::VideoCapture>(static_cast<cv::VideoCapture*>(memory));
}

}  // namespace polyrope::codecs
