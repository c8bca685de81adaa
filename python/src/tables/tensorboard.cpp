// What retape/utils/tensorboard.py calls. It keeps a C++ SummaryWriter in a capsule.

#include "python_function.h"
#include "retape/train/summary_writer.h"
#include "table.h"

namespace retape::python {
namespace {

using train::SummaryWriter;

/// Other Python threads run while `use` does.
void with_summary_writer(nb::handle capsule, FunctionRef<void(const SummaryWriter&)> use) {
  const SummaryWriter& writer = unboxed<SummaryWriter>(capsule);
  const WithoutGil scope(true);
  use(writer);
}

nb::object open_summary_writer(nb::handle log_dir, MaybeInt purge_step, std::string_view suffix) {
  const auto path = nb::cast<nb::bytes>(log_dir);
  return boxed(SummaryWriter({path.c_str(), path.size()}, {purge_step, std::string(suffix)}));
}

// Numbers keep the GIL, since getting it back would take longer than writing them.
void write_scalar_event(nb::handle writer, std::string_view tag, double value, int64_t step,
                        const train::ScalarEventOptions& options) {
  unboxed<SummaryWriter>(writer).add_scalar(tag, value, step, options);
}

void write_scalar_events(nb::handle writer, std::string_view main_tag, nb::handle dict,
                         int64_t step, MaybeFloat walltime) {
  std::vector<train::TaggedScalar> values;
  for (const auto [tag, value] : nb::cast<nb::dict>(dict)) {
    values.push_back({std::string(value_of<std::string_view>(tag, "a tag")),
                      value_of<double>(value, "a scalar")});
  }
  unboxed<SummaryWriter>(writer).add_scalars(main_tag, values, step, {walltime});
}

void write_histogram_event(nb::handle writer, std::string_view tag, In values, int64_t step,
                           MaybeInt bins, const MaybeTensor& edges, MaybeFloat walltime,
                           MaybeInt max_bins) {
  with_summary_writer(writer, [&](const SummaryWriter& open) {
    open.add_histogram(tag, values, step,
                       {bins, edges.defined() ? edges.to_vector<double>() : std::vector<double>(),
                        walltime, max_bins});
  });
}

void write_image_event(nb::handle writer, std::string_view tag, In image, int64_t step,
                       MaybeFloat walltime, std::string_view dataformats) {
  with_summary_writer(writer, [&](const SummaryWriter& open) {
    open.add_image(tag, image, step, {walltime, dataformats});
  });
}

}  // namespace

void bind_tensorboard(const Table& table) {
  const Table events = table.submodule("_events").with_host_effect("writes an event file");
  events.function("open(log_dir, purge_step, filename_suffix)", open_summary_writer);
  events.function(
      "add_scalar(writer, tag, scalar_value, step, walltime, new_style, double_precision)",
      write_scalar_event);
  events.function("add_scalars(writer, main_tag, values, step, walltime)", write_scalar_events);
  events.function("add_histogram(writer, tag, values, step, bins, edges, walltime, max_bins)",
                  write_histogram_event);
  events.function("add_image(writer, tag, image, step, walltime, dataformats)", write_image_event);
  events.function("add_text(writer, tag, text_string, step, walltime)",
                  [](nb::handle writer, std::string_view tag, std::string_view text, int64_t step,
                     MaybeFloat walltime) {
                    unboxed<SummaryWriter>(writer).add_text(tag, text, step, {walltime});
                  });
  events.function("flush(writer)", [](nb::handle writer) {
    with_summary_writer(writer, [](const SummaryWriter& open) { open.flush(); });
  });
  events.function("close(writer)", [](nb::handle writer) {
    with_summary_writer(writer, [](const SummaryWriter& open) { open.close(); });
  });
}

}  // namespace retape::python
