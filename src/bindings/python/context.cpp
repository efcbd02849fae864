#include "bindings/python/context.h"

#include <nanobind/stl/map.h>

#include <atomic>

#include "runtime/executors.h"

namespace polyrope::python {

class Cpu::Threads : public Executor {
 public:
  explicit Threads(int threads) : own_(default_executor(threads)), pytorchs_(openmp_executor(threads)) {}

  int threads() const override { return own_->threads(); }
  void run(Index count, const Task& task) override { (beside_pytorch ? pytorchs_ : own_)->run(count, task); }

  std::atomic<bool> beside_pytorch = false;

 private:
  std::shared_ptr<Executor> own_;
  std::shared_ptr<Executor> pytorchs_;
};

Cpu::Cpu(int threads, bool always_onednn)
    : threads_(std::make_shared<Threads>(thread_count(threads))),
      context_(Context({.always_onednn = always_onednn, .executor = threads_})) {}

void Cpu::look_for_pytorch() {
  if (threads_->beside_pytorch) return;
  threads_->beside_pytorch = PyDict_GetItemString(PyImport_GetModuleDict(), "torch") != nullptr;
}

void bind_context(nb::module_& module) {
  const auto getter = []<class Result>(Result (Context::*method)() const) {
    return [method](Cpu& self) { return self.with([&](Context& context) { return (context.*method)(); }); };
  };
  nb::class_<Cpu>(module, "Context", "The threads and scratch memory that calls reuse. Make one and keep it.")
      .def(nb::init<int, bool>(), nb::kw_only(), "threads"_a = 0, "always_onednn"_a = false,
           "0 threads takes one for each core that the process may use.")
      .def_prop_ro("threads", getter(&Context::threads))
      .def_prop_ro("scratch_bytes", getter(&Context::scratch_bytes))
      .def_prop_ro("implementation", getter(&Context::implementation), "What ran the last call's products.")
      .def_prop_ro("kernel_calls", getter(&Context::kernel_calls),
                   "How many matrix products each kernel has run on this context.");
}

}  // namespace polyrope::python
