// polyrope-vlm: asks a model about pictures and video.

#include <iostream>

#include "base/require.h"
#include "polyrope/image.h"
#include "polyrope/overlay.h"
#include "polyrope/vlm/chat.h"
#include "polyrope/vlm/hub.h"
#include "tools/common/load_flags.h"
#include "tools/common/model_flags.h"
#include "tools/common/output_file.h"

namespace polyrope::cli {
namespace {

struct SamplingFlags {
  std::optional<double> temperature;
  std::optional<Index> top_k;
  std::optional<double> top_p;
  std::optional<double> repetition_penalty;
  std::optional<std::uint64_t> seed;

  void add_to(CLI::App& command) {
    command.add_option("--temperature", temperature,
                       "0 is greedy. Default: the checkpoint's, or 0 with --json");
    command.add_option("--top-k", top_k, "Sample among this many tokens; 0 for all");
    command.add_option("--top-p", top_p, "Sample among the likeliest tokens that have this probability");
    command.add_option("--repetition-penalty", repetition_penalty, "Above 1 discourages repeats");
    command.add_option("--seed", seed, "The same seed gives the same answer. Default: 0");
  }

  /// A flag that means nothing to a greedy choice turns sampling on.
  vlm::Sampling over(vlm::Sampling usual) const {
    if (usual.temperature == 0 && (top_k || top_p || seed)) usual.temperature = 1;
    return {.temperature = temperature.value_or(usual.temperature),
            .top_k = top_k.value_or(usual.top_k),
            .top_p = top_p.value_or(usual.top_p),
            .repetition_penalty = repetition_penalty.value_or(usual.repetition_penalty),
            .seed = seed.value_or(0)};
  }
};

/// Writes a model's text as it is, except for the control characters that would steer a terminal.
void show(std::string_view text) {
  fmt::print("{}", isatty(STDOUT_FILENO) != 0 ? printable(text, "\n\t") : std::string(text));
  std::fflush(stdout);
}

Json marks_as_json(const std::vector<vlm::Mark>& marks) {
  Json list = Json::array();
  for (const vlm::Mark& mark : marks) {
    const Box& box = mark.box;
    list.push_back({{"label", mark.label},
                    mark.is_point() ? Json{"point", {box.left, box.top}}
                                    : Json{"box", {box.left, box.top, box.right, box.bottom}}});
  }
  return list;
}

class Ask {
 public:
  explicit Ask(CLI::App& program) {
    load_.add_to(program);
    add_medium(program, "--image", "A picture; may be repeated", &Ask::add_image);
    add_medium(program, "--video", "A video file or a folder of frames; may be repeated", &Ask::add_video);
    add_medium(program, "--layout", "The elements of the --image before it, to guide --select and --keep",
               &Ask::add_layout);
    program.add_flag("--select", selects_,
                     "Drop the tokens of flat background and of video that has not changed");
    program.add_option("--keep", keep_, "Select this share of each picture's and video's tokens: 0.5");
    program.add_option("--prompt", prompt_, "The question");
    program.add_flag("--chat", interactive_, "Read further questions from standard input, one a line");
    program.add_option("--system", chat_.system, "Replace the checkpoint's system turn");
    program.add_flag("--raw", chat_.raw, "Use no chat format");
    program.add_option("--max-tokens", answering_.max_tokens, "The longest answer")->capture_default_str();
    program.add_option("--max-pixels", answering_.max_pixels,
                       "The largest area of a picture or frame, once resized");
    program.add_option("--fps", video_.fps, "The frames to take for each second of video")
        ->capture_default_str();
    program.add_option("--max-frames", video_.max_frames, "The most frames of a video")
        ->capture_default_str();
    program.add_option("--folder-fps", video_.folder_fps, "The rate of a folder's frames. Default: --fps");
    program.add_option("--draw", drawing_, "Write the last picture here, with the answer's boxes and points");
    sampling_.add_to(program);
    program.add_option("--convention", convention_,
                       "Another convention for the language model: a JSON file or a preset");
    changes_.add_to(program);
    program.callback([this] { run(); });
  }

 private:
  using AddMedium = void (Ask::*)(const std::string&);

  /// Media keep the order of their flags.
  void add_medium(CLI::App& program, const std::string& name, const std::string& help, AddMedium add) {
    const auto note = [this, add](const std::string& file) { media_.emplace_back(add, file); };
    program.add_option_function<std::string>(name, note, help)->trigger_on_parse();
  }

  void add_image(const std::string& file) {
    question_.emplace_back(latest_picture_ = read_image(file));
    latest_file_ = file;
  }

  void add_layout(const std::string& file) {
    require(!question_.empty() && std::holds_alternative<cv::Mat>(question_.back()),
            "{}: a layout must follow the image that it describes", file);
    Layout layout = read_layout(file, {.size = latest_picture_.size(), .picture = latest_file_});
    warn(layout.warning);
    question_.back() = vlm::Screenshot{latest_picture_, std::move(layout)};
  }

  void add_video(const std::string& file) {
    require(std::filesystem::exists(file), "{}: there is no such video file or folder of frames", file);
    question_.emplace_back(vlm::Video{file, video_});
  }

  void run() {
    // Files are checked before a download or the weights can keep the user waiting.
    require(prompt_ || interactive_, "give a question with --prompt, or start a conversation with --chat");
    video_.max_pixels = answering_.max_pixels;
    if (selects_ || keep_) answering_.select.emplace(SelectOptions{.keep = keep_}).validate();
    // With one picture there is no doubt, so its layout may come first.
    if (media_.size() == 2 && media_[0].first == &Ask::add_layout) std::swap(media_[0], media_[1]);
    for (const auto& [add, file] : media_) (this->*add)(file);
    if (drawing_) {
      require(!latest_picture_.empty() || interactive_, "--draw needs an --image to draw on");
      for (const auto& medium : media_) cli::require_other_file(*drawing_, medium.second);
      require(can_write_image(*drawing_), "--draw {}: the name must end in .png, .jpg or the like",
              *drawing_);
    }
    const auto chosen = convention_ ? std::optional(Convention::load(*convention_)) : std::nullopt;
    const std::string folder =
        vlm::locate_checkpoint(load_.model, vlm::Hub::from_environment(), load_.progress());

    const vlm::Model stock = load_.load(folder);
    Convention convention = chosen.value_or(stock.convention());
    changes_.apply_to(convention);
    const vlm::Model model = stock.with_convention(convention);
    answering_.sampling = sampling_.over(load_.json ? vlm::Sampling{} : model.sampling());
    answering_.progress = load_.progress();
    if (!load_.json) answering_.on_text = show;
    chat_.attention_type = load_.session.attention_type;
    chat_.cache_type = load_.session.cache_type;

    vlm::Chat chat(model, chat_);
    if (prompt_) answer(model, chat, *prompt_);
    if (interactive_) converse(model, chat);
  }

  void converse(const vlm::Model& model, vlm::Chat& chat) {
    const bool terminal = isatty(STDIN_FILENO) != 0;
    if (terminal)
      fmt::print(
          stderr,
          "/image, /layout and /video FILE attach to the next question; /restart forgets; Ctrl-D ends.\n");
    int refused = 0;
    for (std::string line; fmt::print(stderr, "{}", terminal ? "> " : ""), std::getline(std::cin, line);) {
      if (line.ends_with('\r')) line.pop_back();
      if (line.starts_with("\uFEFF")) line.erase(0, 3);
      try {
        obey(model, chat, line);
      } catch (const Error& error) {
        fmt::print(stderr, "{}\n", printable(error.what()));
        ++refused;
      }
    }
    require(terminal || refused == 0, "{} of the conversation's lines were refused", refused);
  }

  void obey(const vlm::Model& model, vlm::Chat& chat, const std::string& line) {
    const std::string argument = line.substr(line.find(' ') + 1);
    if (line.starts_with("/image ")) {
      add_image(argument);
    } else if (line.starts_with("/layout ")) {
      add_layout(argument);
    } else if (line.starts_with("/video ")) {
      add_video(argument);
    } else if (line == "/restart") {
      chat.restart();
      question_.clear();
      latest_picture_.release();
    } else if (!line.empty()) {
      answer(model, chat, line);
    }
  }

  void answer(const vlm::Model& model, vlm::Chat& chat, const std::string& text) {
    question_.emplace_back(text);
    const vlm::Answer answer = chat.ask(std::exchange(question_, {}), answering_);
    if (drawing_ && !latest_picture_.empty())
      write_image(*drawing_, vlm::draw_marks(latest_picture_, answer.marks));
    if (load_.json) {
      fmt::print("{}\n", to_text({{"prompt_ids", answer.prompt_ids},
                                  {"ids", answer.ids},
                                  {"logprobs", answer.logprobs},
                                  {"text", answer.text},
                                  {"finished", answer.finished},
                                  {"marks", marks_as_json(answer.marks)},
                                  {"reused_tokens", answer.reused_tokens},
                                  {"encoded_pictures", answer.encoded_pictures},
                                  {"visual_tokens", answer.visual_tokens},
                                  {"dropped_tokens", answer.dropped_tokens},
                                  {"seconds_saved", answer.seconds_saved},
                                  {"seconds_to_first_token", answer.seconds_to_first_token},
                                  {"tokens_per_second", answer.tokens_per_second},
                                  {"precision", name_of(model.precision())},
                                  {"weight_bytes", model.weight_bytes()},
                                  {"cache_bytes", chat.session().cache().bytes()}}));
    } else {
      fmt::print("\n");
      int number = 0;
      for (const Json& mark : marks_as_json(answer.marks)) fmt::print("{}. {}\n", ++number, to_text(mark));
    }
    std::fflush(stdout);
    warn(answer.warning);
    if (load_.json || load_.quiet) return;
    fmt::print(
        stderr, "{} prompt tokens ({} reused), first token after {:.2f} s; {} tokens at {:.1f} a second{}\n",
        answer.prompt_ids.size(), answer.reused_tokens, answer.seconds_to_first_token, answer.ids.size(),
        answer.tokens_per_second, answer.finished ? "" : "; cut short by --max-tokens");
    if (answer.dropped_tokens == 0) return;
    fmt::print(stderr, "kept {} of {} visual tokens, which saved about {:.2f} s\n",
               answer.visual_tokens - answer.dropped_tokens, answer.visual_tokens, answer.seconds_saved);
  }

  LoadFlags load_;
  std::optional<std::string> convention_;
  ConventionFlags changes_;
  SamplingFlags sampling_;
  std::vector<std::pair<AddMedium, std::string>> media_;
  std::optional<std::string> prompt_;
  std::optional<std::string> drawing_;
  bool interactive_ = false;
  bool selects_ = false;
  std::optional<double> keep_;
  vlm::ChatOptions chat_;
  vlm::AnswerOptions answering_;
  VideoOptions video_;

  std::vector<vlm::Part> question_;  // so far
  cv::Mat latest_picture_;
  std::string latest_file_;
};

}  // namespace
}  // namespace polyrope::cli

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only the flags' own set-up can throw
  CLI::App program("Ask a language or vision-language model about pictures and video.", "polyrope-vlm");
  polyrope::cli::Ask ask(program);
  return polyrope::cli::run(program, argc, argv);
}
