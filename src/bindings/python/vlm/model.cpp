#include <nanobind/stl/unique_ptr.h>

#include "bindings/python/vlm/vlm.h"
#include "polyrope/vlm/hub.h"

namespace polyrope::python {
namespace {

using TypeName = std::optional<std::string>;

std::optional<Type> type_named(const char* field, const TypeName& name, std::initializer_list<Type> types) {
  if (!name) return std::nullopt;
  std::string names;
  for (const Type type : types) {
    if (name_of(type) == *name) return type;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", name_of(type));
  }
  fail("{} is \"{:.40}\", but must be one of {}", field, *name, names);
}

/// What Model.load() was given, besides the name.
struct LoadSettings {
  TypeName precision, attention, cache;
  int threads = 0;
  std::string revision;
  bool default_processor = false;
  std::optional<std::filesystem::path> chat_template;
  bool raw = false;
  Index max_running = 0;
  Index max_context = 0;
  Index prefix_budget = 0;
};

vlm::EngineOptions engine_options_of(const LoadSettings& settings) {
  using enum Type;
  vlm::ChatOptions chat{.raw = settings.raw,
                        .attention_type = type_named("attention", settings.attention, {kF32, kBf16, kInt8}),
                        .cache_type = type_named("cache", settings.cache, {kF32, kBf16, kF16, kInt8})};
  if (settings.chat_template) chat.chat_template = vlm::TemplateSource::read(*settings.chat_template);
  require(settings.prefix_budget >= 0, "prefix_budget is {}, but cannot be negative", settings.prefix_budget);
  return {.chat = std::move(chat),
          .max_running = settings.max_running,
          .max_context = settings.max_context,
          .prefix_budget = static_cast<std::size_t>(settings.prefix_budget)};
}

std::unique_ptr<LazyEngine> load_model(const std::filesystem::path& name, const LoadSettings& settings,
                                       const Cancellation& cancellation, const nb::callable& progress,
                                       const nb::callable& warn) {
  using enum Type;
  const vlm::EngineOptions engine = engine_options_of(settings);
  engine.validate();
  vlm::ModelOptions options{
      .precision = type_named("precision", settings.precision, {kF32, kBf16, kInt8, kInt4}),
      .cpu = {.threads = settings.threads},
      .default_processor = settings.default_processor};
  // A download reports every few kilobytes. Python hears of each thousandth.
  Index reported = -1;
  options.progress = [&](std::string_view step, Index done, Index total) {
    cancellation.throw_if_set();
    const Index thousandths = 1000 * done / std::max<Index>(total, 1);
    if (std::exchange(reported, done == total ? -1 : thousandths) == thousandths) return;
    const nb::gil_scoped_acquire gil;
    progress(lenient_str(step), done, total);
  };

  vlm::Hub hub = vlm::Hub::from_environment();
  hub.revision = settings.revision;
  const bool reports_downloads = std::exchange(hub.reports_progress, true);  // to be cancelled in any case
  const vlm::Progress silent = [&](std::string_view, Index, Index) { cancellation.throw_if_set(); };
  hub.on_warning = [&](std::string_view warning) {
    cancellation.throw_if_set();
    const nb::gil_scoped_acquire gil;
    warn(lenient_str(warning));
  };
  const auto check = [&](const std::filesystem::path& folder) {
    vlm::Model::check(folder, options);
    vlm::check_chat(folder, engine.chat);
  };
  const std::filesystem::path folder = at_work(
      [&] { return vlm::locate_checkpoint(name, hub, reports_downloads ? options.progress : silent, check); },
      Activity::kDownload);
  cancellation.throw_if_set();
  return std::make_unique<LazyEngine>(at_work([&] { return vlm::Model::load(folder, options); }), engine);
}

/// A question that an engine is working on. One thread reads it, and any may close it.
class Request {
 public:
  Request(LazyEngine& model, const std::variant<Parts, Messages>& question, const vlm::AnswerOptions& options)
      : state_(make_fork_safe<State>()) {
    state_->answer.emplace(at_work([&, engine = model.get(), watched = watched_by(cancellation_, options)] {
      const auto* parts = std::get_if<Parts>(&question);
      return parts != nullptr ? engine->ask(parts->parts, watched)
                              : engine->reply(std::get<Messages>(question).messages, watched);
    }));
  }

  std::optional<std::string> next() const { return wait(&vlm::PendingAnswer::next); }
  vlm::Answer get() const { return wait(&vlm::PendingAnswer::get); }

  void close() {
    cancellation_.set();
    state_.reset();
  }

 private:
  struct State {
    Activity activity{Activity::kRequest};
    std::optional<vlm::PendingAnswer> answer;
  };

  template <class Result>
  Result wait(Result (vlm::PendingAnswer::*method)()) const {
    if (!state_) throw vlm::Cancelled();
    return at_work([method, state = state_] { return (*state->answer.*method)(); });
  }

  Cancellation cancellation_;
  std::shared_ptr<State> state_;
};

}  // namespace

void bind_model(nb::module_& module) {
  nb::class_<LoadSettings>(module, "LoadSettings")
      .def(nb::init<TypeName, TypeName, TypeName, int, std::string, bool,
                    std::optional<std::filesystem::path>, bool, Index, Index, Index>(),
           nb::kw_only(), "precision"_a.none(), "attention"_a.none(), "cache"_a.none(), "threads"_a,
           "revision"_a, "default_processor"_a, "chat_template"_a.none(), "raw"_a, "max_running"_a,
           "max_context"_a, "prefix_budget"_a);

  // A Convention is plain data, so one that the core's module made is as good as this module's own.
  nb::class_<LazyEngine>(module, "Model")
      .def_static("load", &load_model)
      .def_prop_ro("precision", [](const LazyEngine& self) { return name_of(self.model.precision()); })
      .def_prop_ro("weight_bytes", [](const LazyEngine& self) { return self.model.weight_bytes(); })
      .def_prop_ro("max_running", [](const LazyEngine& self) { return self.options.max_running; })
      .def("sampling", [](const LazyEngine& self) { return self.model.sampling(); })
      .def("convention", [](const LazyEngine& self) { return self.model.convention(); })
      .def("with_convention", [](const LazyEngine& self, const Convention& convention) {
        return std::make_unique<LazyEngine>(self.model.with_convention(convention), self.options);
      });

  nb::class_<Request>(module, "Request")
      .def(nb::init<LazyEngine&, const std::variant<Parts, Messages>&, const vlm::AnswerOptions&>(),
           nb::keep_alive<1, 2>())
      .def("next", &Request::next)
      .def("get", &Request::get)
      .def("close", &Request::close);
}

}  // namespace polyrope::python
