#pragma once

#include <string>
#include <vector>

namespace bench {

struct Bar {
  std::string name;
  double times_faster = 0;
};

/// Writes an SVG file. The scale is logarithmic and the bars start at 1, so a loss points left.
void write_chart(const std::vector<Bar>& bars, const std::string& path);

}  // namespace bench
