#pragma once

// The headers in this folder are compiled by NVRTC, as device code, and include nothing from
// outside the project. A kernel is a struct with a type `Arguments` and a function `run`.

// The tests' simulator defines this macro differently.
#ifndef RETAPE_ENTRY
#define RETAPE_ENTRY(name, ...)                                          \
  extern "C" __global__ void __launch_bounds__(retape::gpu::max_threads) \
      name(const __grid_constant__ __VA_ARGS__::Arguments arguments) {   \
    __VA_ARGS__::run(arguments);                                         \
  }
#endif
