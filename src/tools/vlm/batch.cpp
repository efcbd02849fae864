#include "tools/vlm/batch.h"

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "base/require.h"
#include "tools/vlm/batch_line.h"
#include "tools/vlm/line_reader.h"
#include "tools/vlm/report.h"

namespace polyrope::cli {
namespace {

/// How far each running request may get ahead of a slow one, while the answers wait for their turn.
constexpr Index kAnswersAhead = 32;

/// A thread for each running request takes a line, waits for its answer, and prints those that are due.
class Batch {
 public:
  Batch(const AskFlags& flags, LineReader& lines)
      : lines_(lines),
        model_(flags.load_model()),
        engine_(model_, flags.engine),
        running_(flags.engine.max_running),
        defaults_{.answer = flags.answer, .messages = {.read_files = true, .video = flags.video}} {
    defaults_.answer.sampling = flags.sampling.over({});
    defaults_.answer.cancelled = [this] { return abandoned_.load(); };
    defaults_.messages.on_file = [](const std::filesystem::path& file) {
      require(!names_standard_input(file),
              "a request cannot read standard input; give a file or a data: URL");
    };
  }

  void run() {
    {
      std::vector<std::jthread> workers(running_);
      for (std::jthread& worker : workers) worker = std::jthread(&Batch::work, this);
    }
    if (failure_) std::rethrow_exception(failure_);
    require(refused_ == 0, "{}: {} of {} requests failed, the first on line {}", lines_.name(), refused_,
            printed_, first_refused_);
  }

 private:
  struct Task {
    std::string text;
    Index line = 0;
    Index place = 0;  // in the output
  };
  struct Result {
    std::string text;
    std::string warning;
    Index line = 0;
    bool refused = false;
  };

  void work() {
    try {
      while (const std::optional<Task> task = take()) print_in_turn(task->place, result_of(*task));
    } catch (...) {  // the input or the output has failed
      const std::lock_guard lock(output_);
      if (!failure_) failure_ = std::current_exception();
      abandoned_ = true;
      lines_.close();
      has_printed_.notify_all();
    }
  }

  std::optional<Task> take() {
    const std::lock_guard reading(input_);
    {
      std::unique_lock lock(output_);
      has_printed_.wait(lock, [&] { return abandoned_ || taken_ - printed_ < kAnswersAhead * running_; });
    }
    while (std::optional<std::string> text = lines_.next()) {
      ++lines_read_;
      const bool blank =
          text->size() <= LineReader::kMaxBytes && text->find_first_not_of(" \t\r") == std::string::npos;
      if (!blank) return Task{*std::move(text), lines_read_, taken_++};
    }
    return std::nullopt;
  }

  Result result_of(const Task& task) {
    Json output{{"id", task.line}};
    Result result{.line = task.line};
    try {
      const vlm::Answer answer = answer_line(task.text, defaults_, engine_, output["id"]);
      output.update(answer_as_json(answer, model_));
      output["finish_reason"] = finish_reason(answer);
      result.warning = answer.warning;
    } catch (const std::exception& error) {
      output["error"] = fmt::format("line {}: {}", task.line, error.what());
      result.refused = true;
    }
    result.text = to_text(output);
    return result;
  }

  void print_in_turn(Index place, Result result) {
    const std::lock_guard lock(output_);
    if (abandoned_) return;
    ready_.emplace(place, std::move(result));
    while (const auto due = ready_.extract(printed_)) {
      const Result& each = due.mapped();
      if (each.refused && refused_++ == 0) first_refused_ = each.line;
      if (!each.warning.empty()) warn(fmt::format("line {}: {}", each.line, each.warning));
      print_line(each.text);
      ++printed_;
    }
    has_printed_.notify_all();
  }

  LineReader& lines_;
  vlm::Model model_;
  vlm::Engine engine_;
  Index running_;
  RequestDefaults defaults_;
  std::atomic<bool> abandoned_ = false;

  std::mutex input_;
  Index lines_read_ = 0;
  Index taken_ = 0;

  std::mutex output_;
  std::condition_variable has_printed_;
  std::map<Index, Result> ready_;
  Index printed_ = 0;
  Index refused_ = 0;
  Index first_refused_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

void answer_batch(const AskFlags& flags) {
  LineReader lines(*flags.batch);
  limit_image_threads(flags.load.options.cpu);
  Batch(flags, lines).run();
}

}  // namespace polyrope::cli
