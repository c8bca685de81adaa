#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/check.h"

// The sample calls that registry_test.cpp puts through every generic check. Each op needs one.

namespace retape::testing {

struct Sample {
  using Function = std::vector<Tensor> (*)(const Tensor&, const Tensor&, const Tensor&,
                                           const Tensor&);

  std::vector<Tensor> operator()(std::vector<Tensor> arguments) const;

  std::vector<Tensor> inputs;  ///< floats are float64, and all of those get gradients
  Function function;
  const char* text;
};

/// Keyed by the op's name in the registry.
const std::multimap<std::string, Sample>& all_samples();

struct SampleText {
  Sample::Function function;
  const char* text;
};

/// These two are for the body of a SAMPLES block.
void sample(const std::string& op, std::vector<Tensor> inputs, SampleText call);
bool add_sample_block(void (*block)());

/// Distinct values spread over a range, none near its middle, so ties and kinks at 0 stay away.
Tensor between(double low, double high, const Shape& shape);
inline Tensor reals(const Shape& shape) { return between(-2, 2, shape); }
inline Tensor positive(const Shape& shape) { return between(0.5, 2.5, shape); }
Tensor complexes(const Shape& shape);

/// For an op that refuses 16-bit floats.
inline Tensor wide(const Tensor& x) { return x.to(detail::widened(x.dtype())); }

inline Tensor probabilities(const Shape& shape) { return between(0.1, 0.9, shape); }
inline Tensor channels_last(const Tensor& x) { return x.contiguous(MemoryFormat::channels_last); }

}  // namespace retape::testing

/// Opens a block of calls to `sample`, which runs when the samples are first needed.
#define SAMPLES(name)                                                \
  static void name##_samples();                                      \
  static const bool name##_added = add_sample_block(name##_samples); \
  static void name##_samples()

/// An expression in the inputs, which it calls a, b, c and d. They are its own to change.
#define OF(...)                                                                   \
  SampleText {                                                                    \
    []([[maybe_unused]] const Tensor& a, [[maybe_unused]] const Tensor& b,        \
       [[maybe_unused]] const Tensor& c,                                          \
       [[maybe_unused]] const Tensor& d) { return detail::listed(__VA_ARGS__); }, \
        #__VA_ARGS__                                                              \
  }
