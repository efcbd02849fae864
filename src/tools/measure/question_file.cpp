#include "tools/measure/question_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <set>

#include "base/field.h"
#include "base/json_file.h"
#include "base/strip.h"
#include "polyrope/image.h"
#include "tools/measure/matching.h"
#include "tools/measure/plain_text.h"

namespace polyrope::cli {
namespace {

constexpr std::array<std::string_view, 9> kKeys = {"prompt", "question", "answer", "answers", "image",
                                                   "images", "video",    "videos", "id"};
constexpr const char* kBlanks = " \t\n";

/// The value of a key that has two names.
Field either(const Field& row, std::string_view name, std::string_view other) {
  require(!row[name] || !row[other], "give {} or {}, not both", name, other);
  return row[other] | row[name];
}

/// A list's items, or a lone value.
std::vector<Field> one_or_more(const Field& field) {
  return field.is_list() ? field.items() : std::vector{field};
}

std::string answer_in(const Field& field) {
  field.expect(field.is_string() || field.is_number(), "a string or a number");
  const std::string answer = field.is_string() ? field.as<std::string>() : fmt::to_string(field.as<double>());
  field.expect(!words_of(answer).empty(), "more than blanks and punctuation");
  return std::string(stripped(answer, kBlanks));
}

/// The parser counts lines too, and would call each line the first.
nlohmann::json parse_line(std::string_view line) {
  constexpr std::string_view kFirstLine = "line 1, ";
  try {
    return parse_json(line);
  } catch (const Error& error) {
    std::string cause = error.what();
    if (const std::size_t at = cause.find(kFirstLine); at != std::string::npos)
      cause.erase(at, kFirstLine.size());
    fail("{}; each line must be one whole JSON object", cause);
  }
}

class QuestionReader {
 public:
  explicit QuestionReader(std::filesystem::path file) : file_(std::move(file)) {}

  std::vector<LabelledQuestion> read() && {
    const std::string text = read_plain_text(file_);
    if (stripped(text, kBlanks).starts_with('[')) {
      const nlohmann::json list = naming_file(file_, [&] { return parse_json(text); });
      for (const auto& [index, row] : std::views::enumerate(list))
        add("question", index + 1, [&] { return row; });
    } else {
      for (const auto& [index, piece] : std::views::enumerate(std::views::split(text, '\n'))) {
        const std::string_view line(piece);
        if (!stripped(line, kBlanks).empty()) add("line", index + 1, [&] { return parse_line(line); });
      }
    }
    require(!questions_.empty(), "{}: there are no questions", file_.string());
    for (const LabelledQuestion& question : questions_)
      naming_file(question.place, [&] { open_media(question); });
    if (!ignored_.empty()) {
      warn(fmt::format("{}: these keys are not used: {:.200}", file_.string(),
                       fmt::to_string(fmt::join(ignored_, ", "))));
    }
    return std::move(questions_);
  }

 private:
  template <class Parse>
  void add(std::string_view unit, Index number, const Parse& parse) {
    LabelledQuestion& question =
        questions_.emplace_back(fmt::format("{}, {} {}", file_.string(), unit, number), number);
    naming_file(question.place, [&] { fill(question, parse()); });
  }

  void fill(LabelledQuestion& question, const nlohmann::json& document) {
    const Field row(document);
    require(row.is_object(),
            R"(expected an object, such as {{"image": "a.png", "prompt": "Who?", "answer": "Ann"}})");
    question.images = paths_in(either(row, "image", "images"));
    question.videos = paths_in(either(row, "video", "videos"));
    // A misspelt "image" must not pass for a question about no image.
    if (question.images.empty() && question.videos.empty()) row.allow_only({kKeys.begin(), kKeys.end()});
    for (const std::string& key : row.keys()) {
      if (!std::ranges::contains(kKeys, key)) ignored_.insert(key);
    }

    const Field prompt = either(row, "prompt", "question"), answers = either(row, "answer", "answers");
    question.prompt = prompt.as<std::string>();
    for (const Field& answer : one_or_more(answers)) question.answers.push_back(answer_in(answer));
    require(!question.answers.empty(), "{} is an empty list, but must hold an accepted answer", answers);
    if (row["id"]) question.id = document["id"];
  }

  std::vector<std::filesystem::path> paths_in(const Field& field) const {
    std::vector<std::filesystem::path> paths;
    if (!field) return paths;
    for (const Field& name : one_or_more(field)) {
      name.expect(name.is_string() && !name.as<std::string>().empty(), "a file's path");
      paths.push_back(file_.parent_path() / name.as<std::string>());
    }
    return paths;
  }

  void open_media(const LabelledQuestion& question) {
    for (const std::filesystem::path& image : question.images) {
      if (opened_images_.insert(image).second) read_images(image);
    }
    for (const std::filesystem::path& video : question.videos) {
      if (opened_videos_.insert(video).second) const VideoClip clip(video, PictureSettings());
    }
  }

  std::filesystem::path file_;
  std::vector<LabelledQuestion> questions_;
  std::set<std::string> ignored_;
  std::set<std::filesystem::path> opened_images_;
  std::set<std::filesystem::path> opened_videos_;
};

}  // namespace

std::vector<vlm::Part> LabelledQuestion::parts(const VideoOptions& sampling) const {
  std::vector<vlm::Part> all;
  for (const std::filesystem::path& image : images) all.append_range(read_images(image));
  for (const std::filesystem::path& video : videos) all.emplace_back(vlm::Video{video, sampling});
  all.emplace_back(prompt);
  return all;
}

std::vector<LabelledQuestion> read_questions(const std::filesystem::path& file) {
  return QuestionReader(file).read();
}

}  // namespace polyrope::cli
