#pragma once

// Functions of single numbers, for what no vector library does well enough.

namespace retape::cpu_backend::special {

double erfinv(double x);
double lgamma(double x);
double digamma(double x);
/// For whole n of at least 1.
double polygamma(double n, double x);

// libm's own, declared here to keep <cmath>'s inline functions out of the vector code.
double log1p(double x);
double sinh(double x);
double cosh(double x);
double asinh(double x);
double acosh(double x);
double pow(double a, double b);
double fmod(double a, double b);

}  // namespace retape::cpu_backend::special
