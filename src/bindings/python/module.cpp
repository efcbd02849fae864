#include "bindings/python/bindings.h"
#include "polyrope/error.h"
#include "runtime/executors.h"

namespace polyrope::python {
namespace {

/// A message may quote a file's name or contents, which need not be UTF-8.
void raise_error(const std::exception_ptr& thrown, void* type) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    PyErr_Format(static_cast<PyObject*>(type), "%s", error.what());
  }
}

}  // namespace
}  // namespace polyrope::python

NB_MODULE(_core, module) {
  using namespace polyrope::python;

  nb::set_leak_warnings(false);  // PyTorch keeps its callers' objects alive past the interpreter's end

  PyObject* error = PyErr_NewExceptionWithDoc(
      "polyrope._core.Error", "Bad input. The message names the field, its value and what would be right.",
      PyExc_ValueError, nullptr);
  module.attr("Error") = nb::handle(error);
  nb::register_exception_translator(raise_error, error);

  nb::enum_<polyrope::Type>(module, "Type", "Of a cache, or of the products in attention.")
      .value("F32", polyrope::Type::kF32)
      .value("BF16", polyrope::Type::kBf16)
      .value("F16", polyrope::Type::kF16, "Of a cache only.")
      .value("INT8", polyrope::Type::kInt8);

  bind_conventions(module);
  bind_segments(module);
  bind_sequence(module);
  bind_cache(module);
  bind_options(module);
  bind_context(module);
  bind_attention(module);
  bind_backward(module);

  nb::module_::import_("os").attr("register_at_fork")("before"_a =
                                                          nb::cpp_function(&polyrope::stop_idle_threads));
}
