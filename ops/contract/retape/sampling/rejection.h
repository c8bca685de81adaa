#pragma once

// Samplers that may need several attempts for one number, for every backend. `Math` brings the C
// library's functions, and `block(attempt)` gives the element's Philox block for an attempt. They
// return any parameter that is not positive and finite as it is, and so always end.

namespace retape::sampling {

/// The first attempt of each element takes its block from the generator's stream. Later ones take
/// the block at the same position in other streams, so no element depends on its neighbours.
constexpr unsigned long long seed_of_attempt(unsigned long long seed, unsigned attempt) {
  return seed + attempt * 0x9E3779B97F4A7C15ULL;
}

/// These two lie strictly between 0 and 1.
inline double open_fraction(unsigned word) { return (word + 0.5) * 0x1p-32; }
inline double open_fraction(unsigned low, unsigned high) {
  return high * 0x1p-32 + ((low >> 12) + 0.5) * 0x1p-52;
}

inline bool is_positive_and_finite(double x) { return x > 0 && x <= 0x1.fffffffffffffp1023; }

/// The logarithm of the Poisson probability of k, in a form that does not cancel at large rates.
template <class Math>
double log_poisson(double k, double rate) {
  if (k < 16) {
    double factorial = 1;
    for (int i = 2; i <= k; ++i) factorial *= i;
    return k * Math::log(rate) - rate - Math::log(factorial);
  }
  const double stirling = (1.0 / 12 - (1.0 / 360 - 1 / (1260 * k * k)) / (k * k)) / k;
  return (k - rate) - k * Math::log1p((k - rate) / rate) - 0.5 * Math::log(6.283185307179586 * k) -
         stirling;
}

/// By inversion at small rates, and otherwise by transformed rejection (Hörmann, 1993).
template <class Math, class Blocks>
double poisson(double rate, const Blocks& block) {
  if (!is_positive_and_finite(rate)) return rate;
  if (rate < 10) {
    const auto bits = block(0U);
    double rest = open_fraction(bits.words[0], bits.words[1]);
    double probability = Math::exp(-rate);
    int k = 0;
    // Rounding could leave a rest that no later term uses up.
    while (rest > probability && probability > 0x1p-60) {
      rest -= probability;
      probability *= rate / ++k;
    }
    return k;
  }
  const double b = 0.931 + 2.53 * Math::sqrt(rate);
  const double a = 0.02483 * b - 0.059;
  for (unsigned attempt = 0;; ++attempt) {
    const auto bits = block(attempt);
    const double u = open_fraction(bits.words[0], bits.words[1]) - 0.5;
    const double v = open_fraction(bits.words[2], bits.words[3]);
    const double margin = u < 0 ? 0.5 + u : 0.5 - u;
    const double k = Math::floor((2 * a / margin + b) * u + rate + 0.43);
    if (margin >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2)) return k;
    if (k < 0 || (margin < 0.013 && v > margin)) continue;
    const double hat = (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b);
    if (Math::log(v * hat) <= log_poisson<Math>(k, rate)) return k;
  }
}

/// Of rate 1, by Marsaglia and Tsang's method (2000).
template <class Math, class Blocks>
double gamma(double concentration, const Blocks& block) {
  if (!is_positive_and_finite(concentration)) return concentration;
  unsigned attempt = 0;
  double scale = 1;
  if (concentration < 1) {
    const auto bits = block(attempt++);
    scale = Math::exp(Math::log(open_fraction(bits.words[0], bits.words[1])) / concentration);
    concentration += 1;
  }
  const double d = concentration - 1.0 / 3;
  const double spread = 1 / (3 * Math::sqrt(d));
  for (;; ++attempt) {
    const auto bits = block(attempt);
    const double z = Math::sqrt(-2 * Math::log(open_fraction(bits.words[0], bits.words[1]))) *
                     Math::cos(3.141592653589793 * open_fraction(bits.words[2]));
    const double t = spread * z;
    if (t <= -1) continue;
    const double u = open_fraction(bits.words[3]);
    const double excess = t * (3 + t * (3 + t));
    if (u < 1 - 0.0331 * (z * z) * (z * z) ||
        Math::log(u) < 0.5 * z * z + d * (3 * Math::log1p(t) - excess)) {
      return scale * d * ((1 + t) * (1 + t) * (1 + t));
    }
  }
}

}  // namespace retape::sampling
