#include <fmt/core.h>

#include <vector>

#include "choice.h"
#include "reports.h"
#include "rounds.h"
#include "table.h"

// How a step's time and memory change with its sizes, layout and dtype.

namespace bench {
namespace {

std::string growth(double Measurement::* field, const Rounds& original, const Rounds& variant) {
  return fmt::format("{} ({})", ratio(variant.ours().*field / original.ours().*field),
                     ratio(variant.theirs().*field / original.theirs().*field));
}

Table::Row row_of(const Rounds& original, const Rounds& variant) {
  return {variant.workload(),
          duration(variant.ours().seconds),
          duration(variant.theirs().seconds),
          ratio(variant.times_faster()),
          ratio(variant.ours().flops / original.ours().flops),
          growth(&Measurement::seconds, original, variant),
          growth(&Measurement::bytes, original, variant),
          fmt::format("{:.0f} ({:.0f})", variant.ours().faults, variant.theirs().faults)};
}

}  // namespace

void report_variants(const Options& options) {
  const std::vector<std::string> names = workload_names();
  const std::vector<std::string> chosen = choose(names, is_variant, options);
  const Table table({"Variant", "retape", "libtorch", "Times faster", "Work grows",
                     "Time (libtorch)", "Memory (libtorch)", "Faults (libtorch)"},
                    options);
  for (const std::string& name : names) {
    std::vector<Rounds> variants;
    for (const std::string& variant : chosen) {
      if (original_of(variant) == name) variants.emplace_back(variant);
    }
    if (variants.empty()) continue;

    Rounds original(name);
    for (int round = 0; round < options.rounds; ++round) {
      original.add(options);
      for (Rounds& variant : variants) variant.add(options);
    }
    for (const Rounds& variant : variants) table.add(row_of(original, variant));
  }
}

}  // namespace bench
