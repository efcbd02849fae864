#include "bindings/python/vlm/vlm.h"

namespace polyrope::python {
namespace {

/// A Chat that refuses a second caller. Waiting could deadlock, since the first may be this thread's stream.
class ExclusiveChat {
 public:
  ExclusiveChat(const LazyEngine& owner, std::optional<std::string> system,
                const std::optional<std::filesystem::path>& file) {
    vlm::ChatOptions options = owner.options.chat;
    options.system = std::move(system);
    chat_ = make_fork_safe<vlm::Chat>(at_work([&] {
      return file ? vlm::Chat::load(*file, owner.model, options) : vlm::Chat(owner.model, options);
    }));
  }

  /// With no question, it replies to the messages. `on_text` may block, and the work then waits for it.
  vlm::Answer ask(const Parts* question, const vlm::AnswerOptions& given, const Cancellation& cancellation,
                  const std::optional<nb::callable>& on_text) {
    vlm::AnswerOptions options = watched_by(cancellation, given);
    if (on_text) {
      options.on_text = [&](std::string_view text) {
        cancellation.throw_if_set();
        const nb::gil_scoped_acquire gil;
        (*on_text)(text);
        cancellation.throw_if_set();
      };
    }
    vlm::Answer answer;
    use([&] { answer = question != nullptr ? chat_->ask(question->parts, options) : chat_->reply(options); });
    return answer;
  }

  void restart(const Messages* given) {
    use([&] { chat_->restart(given != nullptr ? given->messages : std::vector<vlm::Message>()); });
  }

  void save(const std::filesystem::path& file) {
    use([&] { chat_->save(file); });
  }

 private:
  void use(const std::function<void()>& work) {
    at_work([&] {
      const std::unique_lock lock(mutex_, std::try_to_lock);
      require(lock.owns_lock(),
              "the chat is busy: finish or close its stream, or give each thread a Chat of its own");
      work();
      return true;
    });
  }

  std::shared_ptr<vlm::Chat> chat_;
  std::mutex mutex_;
};

}  // namespace

void bind_chat(nb::module_& module) {
  nb::class_<ExclusiveChat>(module, "Chat")
      .def(nb::init<const LazyEngine&, std::optional<std::string>,
                    const std::optional<std::filesystem::path>&>(),
           "model"_a, "system"_a.none(), "file"_a.none())
      .def("ask", &ExclusiveChat::ask, "question"_a.none(), "options"_a, "cancellation"_a, "on_text"_a.none())
      .def("restart", &ExclusiveChat::restart, "messages"_a.none())
      .def("save", &ExclusiveChat::save);
}

}  // namespace polyrope::python
