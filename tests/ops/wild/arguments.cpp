#include "ops/wild/arguments.h"

#include <algorithm>
#include <complex>
#include <limits>

namespace retape::wild {
namespace {

constexpr int64_t two_to(int power) { return int64_t{1} << power; }
constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

// Nothing lies between a hundred and a billion, where a call would be neither quick nor refused.
constexpr int64_t extreme_integers[] = {
    two_to(30) - 1, INT32_MAX,   two_to(31),  two_to(32) + 1, two_to(40), two_to(47), two_to(48),
    two_to(56),     two_to(61),  two_to(62),  INT64_MAX - 1,  INT64_MAX,  -100,       INT32_MIN,
    -two_to(32),    -two_to(47), -two_to(62), -INT64_MAX,     INT64_MIN,  64,         65};
constexpr int64_t odd_sizes[] = {
    0,          0,          0,          1,        1, 17, two_to(30), two_to(31), two_to(32) + 1,
    two_to(40), two_to(46), two_to(60), INT64_MAX};
constexpr double odd_reals[] = {0,    -0.0,   1,      -1,   0.5,   -0.5,   2,
                                3,    1e-320, 1e-30,  1e10, -1e10, 0x1p63, -0x1p63,
                                1e39, 1e308,  -1e308, inf,  -inf,  nan};
constexpr DType dtypes[] = {bool_,   uint8,    int8,    int16,   int32,     int64,
                            float16, bfloat16, float32, float64, complex64, complex128};

enum class Form : uint8_t { plain, undefined, reversed, gaps, expanded, channels_last, read_only };

constexpr const char* form_names[] = {"plain",    "undefined",     "dims reversed", "with gaps",
                                      "expanded", "channels last", "read-only"};

Device other_device() { return {DeviceType::external}; }

/// The same elements in another layout.
Tensor in_form(const Tensor& x, Form form) {
  if (form == Form::reversed) return x.T().contiguous().T();
  if (form == Form::gaps) return stack({x, x}, -1).select(-1, 1);
  if (form == Form::channels_last && x.dim() == 4) return x.contiguous(MemoryFormat::channels_last);
  if (form != Form::read_only) return x;
  const auto release = [](void* owner) { delete static_cast<Tensor*>(owner); };
  return from_blob(static_cast<const void*>(x.data_ptr()), x.shape(), x.dtype(),
                   {.device = x.device(), .deleter = release, .context = new Tensor(x)});
}

}  // namespace

struct Arguments::Recipe {
  Shape shape;
  DType dtype;
  Device device;
  double low;
  double high;
  Form form = Form::plain;
  std::optional<Scalar> odd_value = {};  ///< that of about half of the elements
};

Arguments::Arguments(uint64_t seed, Work work, Log log)
    : random_(seed), tame_(seed == 0), work_(work), log_(log) {
  rarity_ = any_of({2, 4, 8, 16});
  if (one_in(2)) {
    for (int64_t count = 1 + below(3); count > 0; --count) sizes_[2 + below(4)] = any_of(odd_sizes);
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
T Arguments::logged(const T& right, const T& wrong) {
  log_(fmt::format("{} became {}", detail::in_message(right), detail::in_message(wrong)));
  return wrong;
}

Tensor Arguments::operand_of(const Shape& shape, DType dtype, double low, double high) {
  Recipe recipe{resized(shape), dtype == float32 ? float_dtype_.value_or(dtype) : dtype, device_,
                low, high};
  if (!operands_.empty() && spoils() && one_in(8)) {
    log_(fmt::format("tensor {} became the one that was made before it", brief(shape)));
    return operands_.back();
  }
  if (spoils()) {
    spoil(recipe);
    log_(fmt::format("tensor {} became {}, {} on {}, {}{}", brief(shape), brief(recipe.shape),
                     recipe.dtype, recipe.device, form_names[static_cast<int>(recipe.form)],
                     recipe.odd_value ? fmt::format(", holding {}", *recipe.odd_value) : ""));
  }
  Tensor x = recipe.form == Form::undefined ? Tensor() : make(recipe);
  if (work_ == Work::follows_operands && is_vast(x)) throw TooSlow();
  operands_.push_back(x);
  if (!x.defined() || !is_inexact(x.dtype()) || !one_in(2)) return x;
  x.requires_grad_();
  // A leaf refuses every in-place op.
  return is_vast(x) || one_in(2) ? x : x.clone();
}

void Arguments::spoil(Recipe& recipe) {
  switch (below(8)) {
    case 0: recipe.dtype = any_of(dtypes); break;
    case 1: recipe.device = recipe.device.is_cpu() ? other_device() : Device(); break;
    case 2:
    case 3: recipe.shape = wild_list(recipe.shape); break;
    case 4:
    case 5: recipe.form = static_cast<Form>(1 + below(std::ssize(form_names) - 1)); break;
    default:
      recipe.odd_value =
          is_inexact(recipe.dtype) ? Scalar(any_of(odd_reals)) : Scalar(wild_integer());
  }
}

Tensor Arguments::make(const Recipe& recipe) {
  // Long dims are expanded, and need no memory.
  Shape stored = recipe.shape;
  for (int64_t& size : stored) {
    if (size > 17 || (size > 1 && recipe.form == Form::expanded)) size = 1;
  }
  const Tensor x = empty(stored, {recipe.dtype, Device()});
  auto* element = static_cast<std::byte*>(x.data_ptr());
  for (int64_t i = 0; i < x.numel(); ++i, element += x.element_size()) {
    const double value =
        recipe.low + (recipe.high - recipe.low) * static_cast<double>(below(64)) / 64;
    const Scalar usual = recipe.dtype == bool_ ? Scalar(value >= 1) : Scalar(value);
    (recipe.odd_value && one_in(2) ? *recipe.odd_value : usual).store(recipe.dtype, element);
  }
  const Tensor placed = in_form(x.to(recipe.device), recipe.form);
  return (stored == recipe.shape ? placed : placed.expand(recipe.shape)).detach();
}

std::vector<Tensor> Arguments::tensors(const Shape& shape) {
  std::vector<Tensor> all(spoils() ? logged<int64_t>(2, any_of({0, 1, 3, 65})) : 2);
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

int64_t Arguments::integer(int64_t right) {
  return spoils() ? logged(right, wild_integer()) : right;
}

std::optional<int64_t> Arguments::optional(int64_t right) {
  return flag() ? std::nullopt : std::optional(integer(right));
}

double Arguments::real(double right) { return spoils() ? logged(right, any_of(odd_reals)) : right; }

Scalar Arguments::scalar(const Scalar& right) {
  if (!spoils()) return right;
  const double odd = any_of(odd_reals);
  return logged(right, any_of<Scalar>({odd, odd, wild_integer(), wild_integer(), one_in(2),
                                       std::complex(any_of(odd_reals), odd)}));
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

Shape Arguments::list(Shape right) { return spoils() ? logged(right, wild_list(right)) : right; }

Shape Arguments::resized(Shape shape) const {
  for (int64_t& size : shape) size = resized(size);
  return shape;
}

std::string Arguments::text(std::string right) {
  if (!spoils()) return right;
  std::string wrong = right;
  for (int64_t edits = 1 + below(3); edits > 0; --edits) {
    wrong.replace(below(std::ssize(wrong) + 1), below(3),
                  any_of({"", "i", "j", "Z", ",", ".", "...", "->", "-", " ", "{}", "\xff"}));
  }
  return logged(right, wrong);
}

int64_t Arguments::choose_up_to(int64_t last) {
  const int64_t chosen = tame_ ? 0 : below(last + 1);
  if (chosen != 0) log_(fmt::format("choice {} of 0 to {}", chosen, last));
  return chosen;
}

std::optional<DType> Arguments::dtype() {
  if (!spoils()) return {};
  const DType chosen = any_of(dtypes);
  log_(fmt::format("the dtype is {}", chosen));
  return chosen;
}

std::optional<Device> Arguments::device() {
  if (!spoils()) return {};
  return logged(Device(), Device(DeviceType::external, any_of({0, 0, 200})));
}

}  // namespace retape::wild
