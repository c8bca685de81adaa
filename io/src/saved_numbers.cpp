#include "retape/io/detail/saved_numbers.h"

#include "retape/ops/creation.h"

namespace retape::detail {
namespace {

const Tensor& one_number(std::string_view owner, const StateDict& saved, std::string_view name) {
  RETAPE_CHECK(saved.contains(name), ValueError, R"({}: the saved state lacks "{}")", owner, name);
  const Tensor& entry = saved[name];
  RETAPE_CHECK(entry.numel() == 1 && !entry.is_complex(), ValueError,
               R"({}: "{}" must be one real number, got {} of shape {})", owner, name,
               entry.dtype(), entry.shape());
  return entry;
}

}  // namespace

Tensor as_saved(double number) { return full({}, number, {.dtype = float64, .device = Device()}); }
Tensor as_saved(int64_t number) { return full({}, number, {.dtype = int64, .device = Device()}); }
Tensor as_saved(bool flag) { return full({}, flag, {.device = Device()}); }

double saved_number(std::string_view owner, const StateDict& saved, std::string_view name) {
  return one_number(owner, saved, name).item<double>();
}

int64_t saved_integer(std::string_view owner, const StateDict& saved, std::string_view name,
                      int64_t least) {
  const Tensor& entry = one_number(owner, saved, name);
  RETAPE_CHECK(!entry.is_floating_point(), ValueError, R"({}: "{}" must be an integer, got {})",
               owner, name, entry.dtype());
  const auto number = entry.item<int64_t>();
  RETAPE_CHECK(number >= least, ValueError, R"({}: "{}" must be at least {}, got {})", owner, name,
               least, number);
  return number;
}

}  // namespace retape::detail
