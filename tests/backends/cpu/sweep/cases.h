#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "backends/cpu/convolution_problem.h"

namespace retape::testing {

/// How a problem is put to the library. As a transposed convolution, it leads from the output to
/// the input. The kernels also take layouts of results that no op gives them.
enum class Route : uint8_t { convolution, transposed, kernels };

struct Case {
  Problem problem;
  Route route = Route::convolution;
  DType dtype = float32;
  bool has_bias = true;
  int threads = 1;
  Layout input_layout = Layout::contiguous;
  Layout weight_layout = Layout::contiguous;
  Layout output_layout = Layout::contiguous;
};

std::string to_string(const Case& c);

/// The case with this number, which is the same on every machine.
Case random_case(uint64_t number);

/// The grid has every small padded window along each axis, at each length up to 34 positions, since
/// a fault may show at one length alone. Any run of numbers is spread over the whole grid.
Case grid_case(uint64_t number);
uint64_t grid_size();

/// Layers of well-known nets, all of whose passes oneDNN must compute.
std::vector<Case> ordinary_cases();

}  // namespace retape::testing
