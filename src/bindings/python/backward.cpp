#include "polyrope/backward.h"

#include "bindings/python/context.h"
#include "bindings/python/options.h"

namespace polyrope::python {
namespace {

void attend_backward_tensors(Cpu& cpu, const Tensor& q, const Tensor& k, const Tensor& v,
                             const Angles& angles, const Tensor& out, const Tensor& log_sum_exp,
                             const Tensor& out_grad, const Tensor& q_grad, const Tensor& k_grad,
                             const Tensor& v_grad, const Masks& mask, std::optional<double> scale,
                             std::optional<Type> precision) {
  std::vector<Borrowed> held;
  const auto view_of = [&](const Tensor& tensor, const char* name,
                           Borrowed::Access access = Borrowed::kRead) {
    return held.emplace_back(tensor, name, access).view();
  };
  const Qkv in{view_of(q, "q"), view_of(k, "k"), view_of(v, "v")};
  const Borrowed sums(log_sum_exp, "log_sum_exp");
  const Attended attended{view_of(out, "out"), sums.rows_of(in.q.shape()), view_of(out_grad, "out_grad")};
  const QkvGradients gradients{view_of(q_grad, "q_grad", Borrowed::kWrite),
                               view_of(k_grad, "k_grad", Borrowed::kWrite),
                               view_of(v_grad, "v_grad", Borrowed::kWrite)};
  Loans loans;
  const Mask* own = loans.mask(mask, 0, 1, in.q.tokens());
  const AttendOptions options{.mask = own ? *own : Mask(), .scale = scale, .precision = precision};
  cpu.with([&](Context& context) { attend_backward(context, in, angles, attended, gradients, options); });
}

void add_angle_gradient_tensors(Cpu& cpu, const RotaryTable& table, const Tensor& x, const Tensor& x_grad,
                                const Tensor& angle_grad) {
  const Borrowed values(x, "x"), gradients(x_grad, "x_grad"),
      sums(angle_grad, "angle_grad", Borrowed::kWrite);
  const View value_view = values.view(), gradient_view = gradients.view();
  const std::span<float> to = sums.rows_of({value_view.tokens(), table.frequencies.cols()});
  cpu.with([&](Context& context) { add_angle_gradient(context, table, value_view, gradient_view, to); });
}

}  // namespace

void bind_backward(nb::module_& module) {
  module.def("attend_backward", &attend_backward_tensors, "cpu"_a, "q"_a, "k"_a, "v"_a, "angles"_a, "out"_a,
             "log_sum_exp"_a, "out_grad"_a, "q_grad"_a, "k_grad"_a, "v_grad"_a, nb::kw_only(),
             "mask"_a = nb::none(), "scale"_a = nb::none(), "precision"_a = nb::none(),
             "Writes the gradients at attend()'s unrotated inputs, given its results.");
  module.def(
      "add_angle_gradient", &add_angle_gradient_tensors, "cpu"_a, "table"_a, "x"_a, "x_grad"_a,
      "angle_grad"_a,
      "Adds the gradient of the angles that rotated x to a float32 [token, column of the table] tensor.");
}

}  // namespace polyrope::python
