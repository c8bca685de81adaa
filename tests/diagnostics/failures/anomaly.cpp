// The test expects the calls on lines 10 and 18.

#include <retape/diagnostics/anomaly.h>
#include <retape/tensor.h>

namespace {

retape::Tensor distance(const retape::Tensor& a, const retape::Tensor& b) {
  const retape::Tensor squares = (a - b).square().sum();
  return retape::sqrt(squares);
}

}  // namespace

int main() try {
  const retape::DetectAnomaly guard;
  const retape::Tensor x = retape::ones(2, {.requires_grad = true});
  (distance(x, x) * 0).backward();
} catch (const retape::AutogradError& error) {
  fmt::print("{}\n", error.what());
}
