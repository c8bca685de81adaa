#pragma once

#include "options.h"

// Each measures, and prints its tables. A filter that leaves it nothing to run is an error.

namespace bench {

void report_speed(const Options& options);
void report_compiled(const Options& options);
void report_card(const Options& options);
void report_launches(const Options& options);
void report_lightness(const Options& options);
void report_variants(const Options& options);
void report_growth(const Options& options);
void report_busy(const Options& options);
void report_python(const Options& options);
void report_transforms(const Options& options);
void report_clean_build(const Options& options);

}  // namespace bench
