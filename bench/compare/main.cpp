#include "command_line.h"
#include "options.h"
#include "reports.h"

int main(int argc, char** argv) {
  bench::Options options;
  cli::Flags flags("./dev bench",
                   "Measures retape beside libtorch, and fails if their results differ.\n"
                   "For every op beside PyTorch, see ./dev bench --ops --help.\n"
                   "For imported models beside onnxruntime, see ./dev bench --onnx --help.\n"
                   "For training on several processes, see ./dev bench --distributed --help.");
  options.add_to(flags);
  return flags.run(argc, argv, [&] {
    options.validate();
    bench::set_environment(options);
    if (options.reports.speed) bench::report_speed(options);
    if (options.reports.compiled) bench::report_compiled(options);
    if (options.reports.card) bench::report_card(options);
    if (options.reports.launches) bench::report_launches(options);
    if (options.reports.lightness) bench::report_lightness(options);
    if (options.reports.variants) bench::report_variants(options);
    if (options.reports.growth) bench::report_growth(options);
    if (options.reports.busy) bench::report_busy(options);
    if (options.reports.python) bench::report_python(options);
    if (options.reports.transforms) bench::report_transforms(options);
    if (options.reports.clean_build) bench::report_clean_build(options);
  });
}
