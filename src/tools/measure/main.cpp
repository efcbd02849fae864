// polyrope-measure: compares designs and scalings on a checkpoint, with a long text or a file of questions.

#include <ranges>

#include "tools/measure/lengths.h"
#include "tools/measure/questions.h"

namespace polyrope::cli {
namespace {

/// Declares flags that mean something only beside `input`.
template <class Flags>
void add_flags_of(CLI::Option* input, Flags& flags, CLI::App& program) {
  const std::size_t before = program.get_options().size();
  flags.add_to(program);
  for (CLI::Option* option : program.get_options() | std::views::drop(before)) {
    option->needs(input)->group("With " + input->get_name());
  }
}

struct Measure {
  ComparisonFlags compared;
  LengthFlags lengths;
  QuestionFlags questions;

  void add_to(CLI::App& program) {
    compared.add_to(program);
    program.get_option("--scaling")
        ->allow_extra_args()
        ->description(
            "As polyrope takes it, or own; may be repeated. With --text, 'fit' stands for the length over "
            "the trained length, and without --convention the default is none, linear:fit, ntk:fit, "
            "yarn:fit and tiered");
    auto* text =
        program.add_option("--text", lengths.text, "A UTF-8 text at least as long as the longest length");
    auto* asked =
        program.add_option("--questions", questions.file, "JSON Lines of image or video, prompt and answer")
            ->excludes(text);
    add_flags_of(text, lengths, program);
    add_flags_of(asked, questions, program);
    program.callback([this, text, asked] {
      require(*text || *asked, "give a --text or a file of --questions to measure on");
      if (*text) return measure_lengths(compared, lengths);
      questions.finish(compared.load.session);
      measure_questions(compared, questions);
    });
  }
};

}  // namespace
}  // namespace polyrope::cli

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only the flags' own set-up can throw
  CLI::App program(
      "Compare conventions, axis splits and scalings on a checkpoint: by perplexity and pass-key retrieval, "
      "or by its answers about images and videos.",
      "polyrope-measure");
  polyrope::cli::Measure measure;
  measure.add_to(program);
  return polyrope::cli::run(program, argc, argv);
}
