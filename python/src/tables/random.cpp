#include "table.h"

namespace retape::python {
namespace {

using Size = const IntList&;

std::string with_random_options(std::string_view start) {
  return fmt::format("{}, generator=None, dtype=None, device=None, requires_grad=False)", start);
}

template <Tensor (*Draw)(const Shape&, const RandomOptions&)>
Tensor sized(Size size, Generator* generator, MaybeDType dtype, MaybeDevice device, bool grad) {
  return Draw(size, {generator, dtype, device, grad});
}

template <Tensor (*Draw)(In, const RandomOptions&)>
Tensor like(In x, MaybeFormat format, Generator* generator, MaybeDType dtype, MaybeDevice device,
            bool grad) {
  if (format.value_or(MemoryFormat::preserve) == MemoryFormat::preserve) {
    return Draw(x, {generator, dtype, device, grad});
  }
  return Draw(x, {generator, dtype, device}).contiguous(*format).requires_grad_(grad);
}

void bind_draws(const Table& table) {
  table.function(with_random_options("rand(*size"), sized<rand>);
  table.function(with_random_options("randn(*size"), sized<randn>);
  table.function(with_random_options("rand_like(input, *, memory_format=None"), like<rand_like>);
  table.function(with_random_options("randn_like(input, *, memory_format=None"), like<randn_like>);
  table.function(
      with_random_options("randint(high, size, *"),
      [](int64_t high, Size size, Generator* generator, MaybeDType dtype, MaybeDevice device,
         bool grad) { return randint(0, high, size, {generator, dtype, device, grad}); });
  table.function(with_random_options("randint(low, high, size, *"),
                 [](int64_t low, int64_t high, Size size, Generator* generator, MaybeDType dtype,
                    MaybeDevice device, bool grad) {
                   return randint(low, high, size, {generator, dtype, device, grad});
                 });
  table.function(
      with_random_options("randperm(n, *"),
      long_running([](int64_t n, Generator* generator, MaybeDType dtype, MaybeDevice device,
                      bool grad) { return randperm(n, {generator, dtype, device, grad}); }));
  table.function(with_random_options("normal(mean, std, size, *"),
                 [](double mean, double std, Size size, Generator* generator, MaybeDType dtype,
                    MaybeDevice device, bool grad) {
                   return normal(mean, std, size, {generator, dtype, device, grad});
                 });
  table.function("normal(mean, std=1.0, *, generator=None)",
                 [](Other mean, Other std, Generator* generator) {
                   return normal(mean, std, GeneratorOptions{generator});
                 });
  table.both("bernoulli(input, *, generator=None)",
             [](In x, Generator* generator) { return x.bernoulli({generator}); });
  table.both("bernoulli(input, p, *, generator=None)",
             [](In x, double p, Generator* generator) -> Tensor {
               return empty_like(x).bernoulli_(p, {generator});
             });
  table.method(
      "bernoulli_(self, p=0.5, *, generator=None)",
      [](In x, Other p, Generator* generator) -> In { return x.bernoulli_(p, {generator}); });
  table.both("multinomial(input, num_samples, replacement=False, *, generator=None)",
             [](In x, int64_t count, bool replacement, Generator* generator) {
               return x.multinomial(count, {replacement, generator});
             });
  table.method("uniform_(self, from=0.0, to=1.0, *, generator=None)",
               [](In x, double from, double to, Generator* generator) -> In {
                 return x.uniform_(from, to, {generator});
               });
  table.method("normal_(self, mean=0.0, std=1.0, *, generator=None)",
               [](In x, double mean, double std, Generator* generator) -> In {
                 return x.normal_(mean, std, {generator});
               });
}

Generator& generator_in(nb::handle self) {
  Generator* generator = nullptr;
  if (!load(self, generator) || !generator) raise(PyExc_TypeError, "expected a Generator");
  return *generator;
}

constexpr int64_t state_bytes = sizeof(GeneratorState);

Tensor get_state(nb::handle self) {
  const GeneratorState state = generator_in(self).get_state();
  return from_blob(&state, state_bytes, uint8).clone();
}

nb::object set_state(nb::handle self, In bytes) {
  RETAPE_CHECK(bytes.dtype() == uint8, DTypeError, "set_state: expected uint8, got {}",
               bytes.dtype());
  RETAPE_CHECK(bytes.shape() == Shape(state_bytes), ShapeError,
               "set_state: a state has {} bytes, got shape {}", state_bytes, bytes.shape());
  GeneratorState state;
  from_blob(&state, state_bytes, uint8).copy_(bytes);
  generator_in(self).set_state(state);
  return nb::borrow(self);
}

void bind_generator(const nb::module_& module) {
  const Table table(module, nb::class_<Generator>(module, "Generator", with_own_init(),
                                                  "A stream of random numbers, for any device."));
  table.method("__init__(self, device=None)", [](nb::handle self, MaybeDevice) {
    if (!nb::isinstance<Generator>(self) || nb::inst_ready(self)) {
      raise(PyExc_TypeError, "Generator.__init__ needs a new Generator");
    }
    new (nb::inst_ptr<Generator>(self)) Generator();
    nb::inst_mark_ready(self);
  });
  table.method("manual_seed(self, seed) -> Generator",
               [](nb::handle self, Seed seed) -> nb::object {
                 generator_in(self).manual_seed(seed.bits);
                 return nb::borrow(self);
               });
  table.method("initial_seed(self)",
               [](nb::handle self) { return generator_in(self).initial_seed(); });
  table.method("get_state(self)", get_state);
  table.method("set_state(self, new_state) -> Generator", set_state);
  table.method("__setstate__(self, state)", set_state);
  table.method("__reduce__(self)", [](nb::handle self) -> nb::object {
    return nb::make_tuple(self.type(), nb::tuple(), wrap(get_state(self)));
  });
  module.attr("default_generator") = nb::cast(&default_generator(), nb::rv_policy::reference);
  // While a loader makes a batch, its thread has another.
  table.function("_generator_in_use() -> Generator", []() -> nb::object {
    return nb::cast(&default_generator(), nb::rv_policy::reference);
  });
}

}  // namespace

void bind_random(const Table& table) {
  bind_generator(table.module());
  bind_draws(table);
}

}  // namespace retape::python
