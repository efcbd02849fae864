#include "bindings/python/vlm/vlm.h"

namespace polyrope::python {

void bind_answers(nb::module_& module) {
  using vlm::Answer, vlm::AnswerOptions, vlm::Sampling;

  nb::class_<Sampling>(module, "Sampling")
      .def_rw("temperature", &Sampling::temperature)
      .def_rw("top_k", &Sampling::top_k)
      .def_rw("top_p", &Sampling::top_p)
      .def_rw("min_p", &Sampling::min_p)
      .def_rw("repetition_penalty", &Sampling::repetition_penalty)
      .def_rw("presence_penalty", &Sampling::presence_penalty)
      .def_rw("frequency_penalty", &Sampling::frequency_penalty)
      .def_rw("seed", &Sampling::seed);

  nb::class_<AnswerOptions>(module, "AnswerOptions")
      .def(nb::init<>())
      .def_rw("max_tokens", &AnswerOptions::max_tokens)
      .def_rw("sampling", &AnswerOptions::sampling)
      .def_rw("stop", &AnswerOptions::stop)
      .def_rw("max_pixels", &AnswerOptions::max_pixels)
      .def_rw("merge_patches", &AnswerOptions::merge_patches)
      .def_rw("template_variables", &AnswerOptions::template_variables);

  nb::class_<vlm::Mark>(module, "Mark")
      .def_prop_ro("label", [](const vlm::Mark& mark) { return lenient_str(mark.label); })
      .def_prop_ro("box", [](const vlm::Mark& mark) {
        return nb::make_tuple(mark.box.left, mark.box.top, mark.box.right, mark.box.bottom);
      });

  nb::class_<Answer>(module, "Answer")
      .def_ro("text", &Answer::text)
      .def_ro("ids", &Answer::ids)
      .def_ro("logprobs", &Answer::logprobs)
      .def_ro("finished", &Answer::finished)
      .def_ro("stop_string", &Answer::stop_string)
      .def_ro("marks", &Answer::marks)
      .def_prop_ro("warning", [](const Answer& answer) { return lenient_str(answer.warning); })
      .def_ro("prompt_ids", &Answer::prompt_ids)
      .def_ro("reused_tokens", &Answer::reused_tokens)
      .def_ro("visual_tokens", &Answer::visual_tokens)
      .def_ro("encoded_pictures", &Answer::encoded_pictures)
      .def_ro("seconds_to_first_token", &Answer::seconds_to_first_token)
      .def_ro("tokens_per_second", &Answer::tokens_per_second);
}

}  // namespace polyrope::python
