#pragma once

// Functions of single numbers, for what no vector library does well enough.

namespace retape::cpu_backend::special {

/// B(2), B(4) and so on.
constexpr long double bernoulli[] = {1.0L / 6,  -1.0L / 30,     1.0L / 42, -1.0L / 30,
                                     5.0L / 66, -691.0L / 2730, 7.0L / 6,  -3617.0L / 510};

double lgamma(double x);
double digamma(double x);
/// For whole n of at least 1.
double polygamma(double n, double x);

// The contract's functions of single numbers. `n` is the order of a derivative.
double i0(double n, double x);
double i0e(double n, double x);
double i1e(double n, double x);
double erfcx(double n, double x);
double log_ndtr(double x);
double rare_quantile(double p);
double gamma_slope(double concentration, double x);

// libm's own, declared here to keep <cmath>'s inline functions out of the vector code.
double log1p(double x);
double sinh(double x);
double cosh(double x);
double asinh(double x);
double acosh(double x);
double pow(double a, double b);
double fmod(double a, double b);

/// A complex number, for the same reason.
struct Parts {
  double real;
  double imaginary;
};
Parts divide(Parts a, Parts b);

}  // namespace retape::cpu_backend::special
