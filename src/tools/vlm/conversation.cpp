#include "tools/vlm/conversation.h"

#include <unistd.h>

#include <iostream>
#include <map>

#include "base/letter_case.h"
#include "base/require.h"
#include "base/strip.h"

namespace polyrope::cli {
namespace {

constexpr const char* kHelp = R"(/image FILE   Attach an image to the next question
/video FILE   Attach a video, or a folder of frames
/layout FILE  Attach the elements of the image before it
/restart      Forget the conversation
/help         Show this list
/exit         End the conversation, as Ctrl-D does
Ctrl-C stops an answer. To ask a question that looks like a command, put a space before it.
)";

struct Command {
  std::string name;
  std::string argument;
};

/// Without the blanks and the quotes that a terminal puts around a dropped file's name.
std::string unquoted(std::string text) {
  text.erase(0, text.find_first_not_of(" \t"));
  text.erase(text.find_last_not_of(" \t") + 1);
  const bool quoted = text.size() > 2 && (text[0] == '\'' || text[0] == '"') && text.back() == text[0];
  return quoted ? text.substr(1, text.size() - 2) : text;
}

/// A command is a slash and a word of letters. A path is none, nor is Qwen3's /think, which is for the model.
std::optional<Command> command_in(const std::string& line) {
  const std::string word = lower_case(line.substr(0, line.find_first_of(" \t")));
  if (word.size() < 2 || word[0] != '/' || word == "/think") return std::nullopt;
  if (word.find_first_not_of("abcdefghijklmnopqrstuvwxyz", 1) != std::string::npos) return std::nullopt;
  return Command{word, unquoted(line.substr(word.size()))};
}

class Conversation {
 public:
  Conversation(Assistant& assistant, Question first) : assistant_(assistant), question_(std::move(first)) {}

  void run() {
    if (terminal_) fmt::print(stderr, "/help lists the commands. /exit or Ctrl-D ends the conversation.\n");
    int refused = 0;
    for (std::string line; !ended_ && read(line);) {
      try {
        if (const std::optional<Command> command = command_in(line)) {
          obey(*command);
        } else if (!line.empty()) {
          ask(line);
        }
      } catch (const Error& error) {
        fmt::print(stderr, "{}\n", printable(error.what()));
        ++refused;
      }
    }
    require(terminal_ || refused == 0, "{} of the conversation's lines were refused", refused);
  }

 private:
  bool read(std::string& line) const {
    if (terminal_) fmt::print(stderr, "> ");
    if (!std::getline(std::cin, line)) return false;
    if (line.ends_with('\r')) line.pop_back();
    line = without_bom(line);
    return true;
  }

  void obey(const Command& command) {
    if (command.name == "/exit" || command.name == "/quit") {
      ended_ = true;
    } else if (command.name == "/help") {
      fmt::print(stderr, "{}", kHelp);
    } else if (command.name == "/restart") {
      assistant_.restart();
      question_.take();
      missing_.clear();
    } else {
      attach(command);
    }
  }

  void attach(const Command& command) {
    static const std::map<std::string, Attachment::Kind> kKinds{
        {"/image", Attachment::kImage}, {"/video", Attachment::kVideo}, {"/layout", Attachment::kLayout}};
    // At a terminal this is a second try. In a script it is a further file, unless a question came between.
    const std::string earlier = terminal_ || !waiting_ ? "" : missing_;
    if (kKinds.contains(command.name)) missing_ = "its attachment";
    if (!command.argument.empty()) missing_ = command.argument;
    waiting_ = true;
    require(kKinds.contains(command.name), "{} is not a command; /help lists them", command.name);
    require(!command.argument.empty(), "{} needs a file's name", command.name);
    question_.attach({kKinds.at(command.name), command.argument});
    missing_ = earlier;
  }

  void ask(const std::string& text) {
    const Question question = question_.take();
    waiting_ = false;
    // A script's next questions may follow this one up, so they stay refused until something new is attached.
    const std::string missing = terminal_ ? std::exchange(missing_, "") : missing_;
    require(missing.empty(), "the question was not asked, because {} did not load", missing);
    if (!terminal_ && !question.parts().empty()) missing_ = "an earlier question's image or video";
    assistant_.answer(question, text);
    missing_.clear();
  }

  Assistant& assistant_;
  Question question_;
  bool terminal_ = isatty(STDIN_FILENO) != 0;
  bool ended_ = false;
  std::string missing_;   // the attachment that did not load, if any
  bool waiting_ = false;  // whether something was attached, or tried, since the last question
};

}  // namespace

void converse(Assistant& assistant, Question first) { Conversation(assistant, std::move(first)).run(); }

}  // namespace polyrope::cli
