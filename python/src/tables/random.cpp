#include "table.h"

namespace retape::python {
namespace {

using Size = const IntList&;

std::string with_random_options(std::string_view start) {
  return fmt::format("{}, generator, dtype, device, requires_grad)", start);
}

template <Tensor (*Draw)(const Shape&, const RandomOptions&)>
Tensor sized(Size size, const RandomOptions& options) {
  return Draw(size, options);
}

RandomOptions off_the_tape(const RandomOptions& options) {
  return {options.generator, options.dtype, options.device};
}

Tensor leaf_in_format(In drawn, MaybeFormat format, const RandomOptions& options) {
  const bool is_ready = format.value_or(MemoryFormat::preserve) == MemoryFormat::preserve;
  const Tensor leaf = is_ready ? drawn : drawn.contiguous(*format);
  return options.requires_grad ? leaf.requires_grad_() : leaf;
}

template <Tensor (*Draw)(In, const RandomOptions&)>
Tensor like(In x, MaybeFormat format, const RandomOptions& options) {
  return leaf_in_format(Draw(x, off_the_tape(options)), format, options);
}

Tensor integers_like(In x, int64_t low, int64_t high, MaybeFormat format,
                     const RandomOptions& options) {
  return leaf_in_format(randint_like(x, low, high, off_the_tape(options)), format, options);
}

void bind_draws(const Table& table) {
  table.function(with_random_options("rand(*size"), sized<rand>);
  table.function(with_random_options("randn(*size"), sized<randn>);
  table.function(with_random_options("rand_like(input, *, memory_format=None"), like<rand_like>);
  table.function(with_random_options("randn_like(input, *, memory_format=None"), like<randn_like>);
  table.function(with_random_options("randint(high, size, *"),
                 [](int64_t high, Size size, const RandomOptions& options) {
                   return randint(0, high, size, options);
                 });
  table.function(with_random_options("randint(low, high, size, *"),
                 [](int64_t low, int64_t high, Size size, const RandomOptions& options) {
                   return randint(low, high, size, options);
                 });
  table.function(with_random_options("randint_like(input, high, *, memory_format=None"),
                 [](In x, int64_t high, MaybeFormat format, const RandomOptions& options) {
                   return integers_like(x, 0, high, format, options);
                 });
  table.function(with_random_options("randint_like(input, low, high, *, memory_format=None"),
                 integers_like);
  table.function(
      with_random_options("randperm(n, *"),
      long_running([](int64_t n, const RandomOptions& options) { return randperm(n, options); }));
  table.function(with_random_options("normal(mean, std, size, *"),
                 [](double mean, double std, Size size, const RandomOptions& options) {
                   return normal(mean, std, size, options);
                 });
  table.function("normal(mean, std=1.0, *, generator=None)",
                 [](Other mean, Other std, Generator* generator) {
                   return normal(mean, std, GeneratorOptions{generator});
                 });
  table.both("bernoulli(input, *, generator)", &Tensor::bernoulli);
  table.both("bernoulli(input, p, *, generator=None)",
             [](In x, double p, Generator* generator) -> Tensor {
               return empty_like(x).bernoulli_(p, {generator});
             });
  table.method("bernoulli_(self, p=0.5, *, generator)", &Tensor::bernoulli_);
  table.both("multinomial(input, num_samples, replacement, *, generator)", &Tensor::multinomial);
  table.method("uniform_(self, from=0.0, to=1.0, *, generator)", &Tensor::uniform_);
  table.method("normal_(self, mean=0.0, std=1.0, *, generator)", &Tensor::normal_);
  table.method("exponential_(self, lambd=1.0, *, generator)", &Tensor::exponential_);
  table.method(
      "random_(self, to=None, *, generator=None)",
      [](In x, MaybeInt to, Generator* generator) -> In { return x.random_(0, to, {generator}); });
  table.method("random_(self, from, to, *, generator=None)",
               [](In x, int64_t from, MaybeInt to, Generator* generator) -> In {
                 return x.random_(from, to, {generator});
               });
  table.function("poisson(input, generator)", poisson);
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
               "set_state: a state has {} bytes, got shape {}; one from PyTorch cannot be used, so "
               "call manual_seed instead",
               state_bytes, bytes.shape());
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
  const Table reading = table.with_host_effect("reads a generator's state");
  reading.method("initial_seed(self)",
                 [](nb::handle self) { return generator_in(self).initial_seed(); });
  reading.method("get_state(self)", get_state);
  table.method("set_state(self, new_state) -> Generator", set_state);
  table.method("__setstate__(self, state)", set_state);
  reading.method("__reduce__(self)", [](nb::handle self) -> nb::object {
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
