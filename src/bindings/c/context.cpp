#include "bindings/c/handles.h"

namespace polyrope::c {
namespace {

class HostPool : public Executor {
 public:
  explicit HostPool(const polyrope_context_options& options) : options_(options) {}

  int threads() const override { return options_.threads; }

  void run(Index count, const Task& task) override {
    const Task* erased = &task;
    const auto call = [](void* data, std::int32_t thread, std::int64_t index) {
      (**static_cast<const Task**>(data))(thread, index);
    };
    options_.run(options_.pool, count, call, static_cast<void*>(&erased));
  }

 private:
  polyrope_context_options options_;
};

polyrope_context context_of(const polyrope_context_options& options) {
  require(!options.run || !options.team,
          "a context takes the host's threads by run or as a team, but not both");
  if (options.run) return {Context({.executor = std::make_shared<HostPool>(options)})};
  if (!options.team) return {Context({.threads = options.threads})};
  const auto team = std::make_shared<TeamExecutor>(options.threads);
  return {Context({.executor = team}), team};
}

}  // namespace
}  // namespace polyrope::c

namespace c = polyrope::c;

polyrope_status polyrope_context_create(const polyrope_context_options* options, polyrope_context** context) {
  return c::create(context, [&] { return c::context_of(c::read_or_defaults(options, "options")); });
}

void polyrope_context_free(polyrope_context* context) { delete context; }

polyrope_status polyrope_context_enter(polyrope_context* context, int32_t thread, int32_t threads,
                                       polyrope_status (*work)(void* work_data), void* work_data) {
  polyrope_status of_work = POLYROPE_OK;
  const auto run = [&] { of_work = c::non_null(work, "work")(work_data); };
  const polyrope_status status = c::guarded([&] {
    polyrope::require(c::non_null(context, "context")->team != nullptr,
                      "the context was not created as a team");
    context->team->enter(thread, threads, std::cref(run));
  });
  return status == POLYROPE_OK ? of_work : status;
}
