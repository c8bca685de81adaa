// What the normalised weights of retape.nn.utils and retape.optim.swa_utils are built on.

#include "retape/nn/averaged_model.h"
#include "retape/nn/detail/derived_weight.h"
#include "table.h"

namespace retape::python {

void bind_weights(const Table& table) {
  const Table forms = table.submodule("_nn");
  forms.function("weight_lengths(weight, dim)", detail::weight_lengths);
  forms.function("weight_of_lengths(directions, lengths, dim)", detail::weight_of_lengths);
  forms.function("draw_singular_vectors(weight, steps, eps, dim)",
                 [](In weight, int64_t steps, double eps, int64_t dim) {
                   const auto [u, v] = detail::draw_singular_vectors(weight, {steps, eps, dim});
                   return Tensors{u, v};
                 });
  forms.function("iterate_power(weight, u, v, steps, eps, dim, u_first)",
                 [](In weight, In u, In v, int64_t steps, double eps, int64_t dim, bool u_first) {
                   detail::iterate_power(weight, {u, v}, {steps, eps, dim, u_first});
                 });
  forms.function("over_singular_value(weight, u, v, dim)", [](In weight, In u, In v, int64_t dim) {
    return detail::over_singular_value(weight, {u, v}, dim);
  });

  forms.function("check_decay(decay)", detail::check_decay);
  forms.function("check_averages(parameters, buffers, new_parameters, new_buffers)",
                 [](const Tensors& parameters, const Tensors& buffers,
                    const Tensors& new_parameters, const Tensors& new_buffers) {
                   detail::check_averages({parameters, buffers}, {new_parameters, new_buffers});
                 });
  forms.function(
      "update_averages(parameters, buffers, new_parameters, new_buffers, count, decay, "
      "use_buffers)",
      long_running([](const Tensors& parameters, const Tensors& buffers,
                      const Tensors& new_parameters, const Tensors& new_buffers, In count,
                      MaybeFloat decay, bool use_buffers) {
        detail::update_averages({parameters, buffers}, {new_parameters, new_buffers}, count,
                                {decay, use_buffers});
      }));
}

}  // namespace retape::python
