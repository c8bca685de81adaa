#include "ops/wild/arguments.h"

#include <algorithm>
#include <complex>
#include <limits>
#include <span>

namespace retape::wild {
namespace {

constexpr int64_t two_to(int power) { return int64_t{1} << power; }
constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

// No value lies between a hundred and a billion, since a call with such a size would be slow and
// yet not be refused.
constexpr int64_t extreme_integers[] = {
    two_to(30) - 1, INT32_MAX,   two_to(31),  two_to(32) + 1, two_to(40), two_to(47), two_to(48),
    two_to(56),     two_to(61),  two_to(62),  INT64_MAX - 1,  INT64_MAX,  -100,       INT32_MIN,
    -two_to(32),    -two_to(47), -two_to(62), -INT64_MAX,     INT64_MIN,  64,         65};
constexpr int64_t extreme_sizes[] = {
    0,          0,          0,          1,        1, 17, two_to(30), two_to(31), two_to(32) + 1,
    two_to(40), two_to(46), two_to(60), INT64_MAX};
constexpr double extreme_reals[] = {0,    -0.0,   1,      -1,   0.5,   -0.5,   2,
                                    3,    1e-320, 1e-30,  1e10, -1e10, 0x1p63, -0x1p63,
                                    1e39, 1e308,  -1e308, inf,  -inf,  nan};
constexpr DType dtypes[] = {bool_,   uint8,    int8,    int16,   int32,     int64,
                            float16, bfloat16, float32, float64, complex64, complex128};

enum class Layout : uint8_t {
  plain,
  undefined,
  reversed,
  gaps,
  expanded,
  channels_last,
  read_only
};

constexpr const char* layout_names[] = {"plain",    "undefined",     "dims reversed", "with gaps",
                                        "expanded", "channels last", "read-only"};

Device other_device() { return {DeviceType::external}; }

/// The same elements in another layout.
Tensor in_layout(const Tensor& x, Layout layout) {
  if (layout == Layout::reversed) return x.T().contiguous().T();
  if (layout == Layout::gaps) return stack({x, x}, -1).select(-1, 1);
  if (layout == Layout::channels_last && x.dim() == 4)
    return x.contiguous(MemoryFormat::channels_last);
  if (layout != Layout::read_only) return x;
  const auto release = [](void* owner) { delete static_cast<Tensor*>(owner); };
  return from_blob(static_cast<const void*>(x.data_ptr()), x.shape(), x.dtype(),
                   {.device = x.device(), .deleter = release, .context = new Tensor(x)});
}

}  // namespace

Example::Example(const Tensor& input)
    : shape(input.shape()),
      dtype(input.is_complex()          ? complex64
            : input.is_floating_point() ? float32
                                        : input.dtype()),
      values(input.real().to(float64).to_vector<double>()) {}

struct Arguments::TensorSpec {
  Shape shape;
  DType dtype;
  Device device;
  double low;
  double high;
  std::span<const double> values = {};  ///< repeated as needed; without any, they are random
  int64_t longest_stored_dim = 17;      ///< longer dims are expanded, and need no memory
  Layout layout = Layout::plain;
  std::optional<Scalar> extreme_value = {};  ///< replaces about half of the elements
};

Arguments::Arguments(uint64_t seed, Operands allowed, Log log)
    : random_(seed), is_unmutated_(seed == 0), allowed_(allowed), log_(log) {
  mutation_odds_ = any_of({2, 4, 8, 16});
  if (one_in(2)) {
    for (int64_t count = 1 + below(3); count > 0; --count)
      sizes_[2 + below(4)] = any_of(extreme_sizes);
    for (const auto& [from, to] : sizes_) log_(fmt::format("each size {} is {}", from, to));
  }
  if (one_in(2)) {
    float_dtype_ = any_of(dtypes);
    log_(fmt::format("floats are {}", *float_dtype_));
  }
  if (one_in(12)) {
    device_ = other_device();
    log_(fmt::format("tensors are on {}", device_));
  }
}

template <class T>
T Arguments::logged(const T& valid, const T& wrong) {
  log_(fmt::format("{} became {}", detail::in_message(valid), detail::in_message(wrong)));
  return wrong;
}

Tensor Arguments::operand_of(const Shape& shape, DType dtype, double low, double high) {
  return operand_of({shape, dtype, device_, low, high});
}

Tensor Arguments::like(const Example& example) {
  TensorSpec spec{example.shape, example.dtype, device_, -2, 2, example.values};
  for (const int64_t size : example.shape) {
    spec.longest_stored_dim = std::max(spec.longest_stored_dim, size);
  }
  return operand_of(spec);
}

Tensor Arguments::operand_of(TensorSpec spec) {
  const Shape shape = spec.shape;
  spec.shape = resized(shape);
  if (spec.dtype == float32) spec.dtype = float_dtype_.value_or(float32);
  if (!operands_.empty() && mutates() && one_in(8)) {
    log_(fmt::format("tensor {} became the one that was made before it", brief(shape)));
    return operands_.back();
  }
  if (mutates()) {
    mutate(spec);
    log_(fmt::format("tensor {} became {}, {} on {}, {}{}", brief(shape), brief(spec.shape),
                     spec.dtype, spec.device, layout_names[static_cast<int>(spec.layout)],
                     spec.extreme_value ? fmt::format(", holding {}", *spec.extreme_value) : ""));
  }
  Tensor x = spec.layout == Layout::undefined ? Tensor() : make(spec);
  if (allowed_ == Operands::small && is_huge(x)) throw TooSlow();
  operands_.push_back(x);
  if (!x.defined() || !is_inexact(x.dtype()) || !one_in(2)) return x;
  x.requires_grad_();
  // A leaf that requires grad refuses every in-place op, so half of them are cloned.
  return is_huge(x) || one_in(2) ? x : x.clone();
}

void Arguments::mutate(TensorSpec& spec) {
  switch (below(8)) {
    case 0: spec.dtype = any_of(dtypes); break;
    case 1: spec.device = spec.device.is_cpu() ? other_device() : Device(); break;
    case 2:
    case 3: spec.shape = wild_list(spec.shape); break;
    case 4:
    case 5: spec.layout = static_cast<Layout>(1 + below(std::ssize(layout_names) - 1)); break;
    default:
      spec.extreme_value =
          is_inexact(spec.dtype) ? Scalar(any_of(extreme_reals)) : Scalar(wild_integer());
  }
}

Tensor Arguments::make(const TensorSpec& spec) {
  Shape stored = spec.shape;
  for (int64_t& size : stored) {
    if (size > spec.longest_stored_dim || (size > 1 && spec.layout == Layout::expanded)) size = 1;
  }
  const Tensor x = empty(stored, {spec.dtype, Device()});
  auto* element = static_cast<std::byte*>(x.data_ptr());
  for (int64_t i = 0; i < x.numel(); ++i, element += x.element_size()) {
    const double value = spec.values.empty() ? spec.low + (spec.high - spec.low) *
                                                              static_cast<double>(below(64)) / 64
                                             : spec.values[i % spec.values.size()];
    const Scalar usual = spec.dtype == bool_ ? Scalar(value >= 1) : Scalar(value);
    (spec.extreme_value && one_in(2) ? *spec.extreme_value : usual).store(spec.dtype, element);
  }
  const Tensor placed = in_layout(x.to(spec.device), spec.layout);
  return (stored == spec.shape ? placed : placed.expand(spec.shape)).detach();
}

std::vector<Tensor> Arguments::tensors(const Shape& shape) {
  std::vector<Tensor> all(mutates() ? logged<int64_t>(2, any_of({0, 1, 3, 65})) : 2);
  for (Tensor& x : all) x = reals(shape);
  return all;
}

Tensor Arguments::or_number(const Tensor& tensor) { return flag() ? *Operand(scalar(3)) : tensor; }

std::vector<Index> Arguments::subscript() {
  std::vector<Index> all;
  for (int64_t count = choose_up_to(3) + 1; count > 0; --count) {
    const int64_t dim_size = 2 + std::ssize(all);
    switch (choose_up_to(6)) {
      case 0: all.emplace_back(indices(1)); break;
      case 1: all.emplace_back(integer(1)); break;
      case 2: all.emplace_back(Slice(optional(0), optional(2), integer(1))); break;
      case 3: all.emplace_back(ellipsis); break;
      case 4: all.emplace_back(newaxis); break;
      case 5: all.emplace_back(mask(dim_size)); break;
      default: all.emplace_back(indices({5, 1}));
    }
  }
  return all;
}

int64_t Arguments::wild_integer() { return one_in(2) ? any_of(extreme_integers) : below(11) - 4; }

int64_t Arguments::integer(int64_t valid) {
  return mutates() ? logged(valid, wild_integer()) : valid;
}

std::optional<int64_t> Arguments::optional(int64_t valid) {
  return flag() ? std::nullopt : std::optional(integer(valid));
}

double Arguments::real(double valid) {
  return mutates() ? logged(valid, any_of(extreme_reals)) : valid;
}

Scalar Arguments::scalar(const Scalar& valid) {
  if (!mutates()) return valid;
  const double extreme = any_of(extreme_reals);
  return logged(valid, any_of<Scalar>({extreme, extreme, wild_integer(), wild_integer(), one_in(2),
                                       std::complex(any_of(extreme_reals), extreme)}));
}

Shape Arguments::wild_list(Shape list) {
  const int64_t place = below(list.size() + 1);
  switch (below(8)) {
    case 0: return {};
    case 1: list.insert(place, any_of<int64_t>({0, 1, 2, wild_integer()})); break;
    case 2:
      if (place < list.size()) list.erase(place);
      break;
    case 3:
      for (const int64_t rank = max_rank - 1 + below(3); list.size() < rank;) list.insert(place, 1);
      break;
    case 4: std::ranges::fill(list, wild_integer()); break;
    default:
      if (!list.empty()) list[place % list.size()] = wild_integer();
  }
  return list;
}

Shape Arguments::list(Shape valid) { return mutates() ? logged(valid, wild_list(valid)) : valid; }

Shape Arguments::resized(Shape shape) const {
  for (int64_t& size : shape) size = resized(size);
  return shape;
}

std::string Arguments::text(std::string valid) {
  if (!mutates()) return valid;
  std::string wrong = valid;
  for (int64_t edits = 1 + below(3); edits > 0; --edits) {
    wrong.replace(below(std::ssize(wrong) + 1), below(3),
                  any_of({"", "i", "j", "Z", ",", ".", "...", "->", "-", " ", "{}", "\xff"}));
  }
  return logged(valid, wrong);
}

int64_t Arguments::choose_up_to(int64_t last) {
  const int64_t chosen = is_unmutated_ ? 0 : below(last + 1);
  if (chosen != 0) log_(fmt::format("choice {} of 0 to {}", chosen, last));
  return chosen;
}

std::optional<DType> Arguments::dtype() {
  if (!mutates()) return {};
  const DType chosen = any_of(dtypes);
  log_(fmt::format("the dtype is {}", chosen));
  return chosen;
}

std::optional<Device> Arguments::device() {
  if (!mutates()) return {};
  return logged(Device(), Device(DeviceType::external, any_of({0, 0, 200})));
}

}  // namespace retape::wild
