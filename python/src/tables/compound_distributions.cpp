// The distributions that are built on others, and the transforms. They reach their parts through
// the Python objects, so those may be of a program's own classes.

#include "distribution_capsule.h"
#include "retape/distributions.h"

namespace retape::python {
namespace {

/// Calls a method with tensors, and takes the tensor that it returns.
template <class... Arguments>
Tensor call_python_method(const Kept& object, const char* method, const Arguments&... arguments) {
  const IntoPython inside;
  const nb::object result = (*object).attr(method)(to_python(arguments)...);
  return *returned<BorrowedTensor>(result, "a tensor").tensor;
}

template <class T>
T read_python_attribute(const Kept& object, const char* name) {
  const IntoPython inside;
  return value_of<T>(nb::object((*object).attr(name)), name);
}

class PythonDistribution final : public distributions::Distribution {
 public:
  explicit PythonDistribution(nb::handle object)
      : Distribution("Distribution", true), object_(object) {
    set_shapes(read_python_attribute<IntList>(object_, "batch_shape"),
               read_python_attribute<IntList>(object_, "event_shape"));
  }

  nb::object object() const { return nb::borrow(*object_); }

  PythonDistribution expand(const Shape& batch_shape) const {
    const IntoPython inside;
    return PythonDistribution((*object_).attr("expand")(to_python(batch_shape)));
  }

  // Python gives no generator to a distribution that is built on others.
  Tensor rsample(const Shape& shape, const GeneratorOptions& /*options*/) const override {
    return call_python_method(object_, "rsample", shape);
  }
  bool has_rsample() const override { return read_python_attribute<bool>(object_, "has_rsample"); }
  Tensor log_prob(In x) const override { return call_python_method(object_, "log_prob", x); }
  Tensor cdf(In x) const override { return call_python_method(object_, "cdf", x); }
  Tensor icdf(In x) const override { return call_python_method(object_, "icdf", x); }
  Tensor entropy() const override { return call_python_method(object_, "entropy"); }
  Tensor mean() const override { return read_python_attribute<MaybeTensor>(object_, "mean"); }
  Tensor mode() const override { return read_python_attribute<MaybeTensor>(object_, "mode"); }
  Tensor stddev() const override { return read_python_attribute<MaybeTensor>(object_, "stddev"); }
  Tensor variance() const override {
    return read_python_attribute<MaybeTensor>(object_, "variance");
  }

 private:
  Tensor draw(const Shape& shape, const GeneratorOptions& /*options*/) const override {
    return call_python_method(object_, "sample", shape);
  }

  Kept object_;
};

class PythonTransform final : public distributions::Transform {
 public:
  explicit PythonTransform(nb::handle object) : object_(object) {}

  Tensor log_abs_det_jacobian(In x, In y) const override {
    return call_python_method(object_, "log_abs_det_jacobian", x, y);
  }
  Bound sign() const override { return read_python_attribute<Bound>(object_, "sign"); }
  int64_t event_dim() const override {
    return read_python_attribute<int64_t>(object_, "event_dim");
  }
  Shape forward_shape(const Shape& shape) const override {
    const IntoPython inside;
    return returned<IntList>((*object_).attr("forward_shape")(to_python(shape)), "a shape");
  }
  Tensor reaches(In y) const override { return call_python_method(object_, "_reaches", y); }

 private:
  Tensor apply(In x) const override { return call_python_method(object_, "__call__", x); }
  Tensor undo(In y) const override { return call_python_method(object_, "_inv_call", y); }

  Kept object_;
};

nb::object python_part(const distributions::Distribution& part) {
  return dynamic_cast<const PythonDistribution&>(part).object();
}

void bind_compounds(const Table& table) {
  using namespace distributions;
  using Part = const BorrowedDistribution&;
  table.function(
      "Independent(base, reinterpreted_batch_ndims, validate_args)",
      [](nb::handle base, int64_t dims, bool /*the_base_validates*/) -> OwnedDistribution {
        return Independent(PythonDistribution(base), dims);
      });
  table.function(
      "MixtureSameFamily(mixture, components, validate_args)",
      [](nb::handle mixture, nb::handle components, bool /*they_validate*/) -> OwnedDistribution {
        const nb::object capsule = mixture.attr("_native");
        return MixtureSameFamily(
            value_of<BorrowedDistribution>(capsule, "mixture").as<Categorical>(),
            PythonDistribution(components));
      });
  table.function("TransformedDistribution(base, transforms, validate_args)",
                 [](nb::handle base, nb::handle given, bool validate) -> OwnedDistribution {
                   std::vector<AnyTransform> transforms;
                   for (const nb::handle each : given)
                     transforms.emplace_back(PythonTransform(each));
                   return TransformedDistribution(PythonDistribution(base), std::move(transforms),
                                                  {validate});
                 });
  const Table quick = table.holding_gil();
  quick.function("independent_base(distribution)",
                 [](Part d) { return python_part(d.as<Independent>().base_dist()); });
  quick.function("transformed_base(distribution)",
                 [](Part d) { return python_part(d.as<TransformedDistribution>().base_dist()); });
  quick.function("components(distribution)", [](Part d) {
    return python_part(d.as<MixtureSameFamily>().component_distribution());
  });
}

const distributions::Transform& transform_in(nb::handle capsule) {
  return *unboxed<distributions::AnyTransform>(capsule);
}

template <class Kind>
nb::object plain_transform() {
  return boxed<distributions::AnyTransform>(Kind());
}

void bind_built_in_transforms(const Table& table) {
  using namespace distributions;
  table.function("ExpTransform()", plain_transform<ExpTransform>);
  table.function("SigmoidTransform()", plain_transform<SigmoidTransform>);
  table.function("TanhTransform()", plain_transform<TanhTransform>);
  table.function("AffineTransform(loc, scale, event_dim)",
                 [](Other loc, Other scale, int64_t event_dim) {
                   return boxed<AnyTransform>(AffineTransform(*loc, *scale, {event_dim}));
                 });
  table.function("apply(transform, x)", [](nb::handle t, In x) { return transform_in(t)(x); });
  table.function("invert(transform, y)",
                 [](nb::handle t, In y) { return transform_in(t).inverse(y); });
  table.function("reaches(transform, y)",
                 [](nb::handle t, In y) { return transform_in(t).reaches(y); });
  table.function("log_abs_det_jacobian(transform, x, y)", [](nb::handle t, In x, In y) {
    return transform_in(t).log_abs_det_jacobian(x, y);
  });
  table.function("sign(transform)", [](nb::handle t) {
    const Bound sign = transform_in(t).sign();
    return (*sign).impl().is_number ? to_python((*sign).item()) : to_python(*sign);
  });
  table.function("forward_shape(transform, shape)", [](nb::handle t, const IntList& shape) {
    return transform_in(t).forward_shape(shape);
  });
  table.function("are_equal(first, second)", [](nb::handle a, nb::handle b) {
    return transform_in(a).equals(transform_in(b));
  });
}

}  // namespace

void bind_compound_distributions(const Table& module) {
  const Table table = module.submodule("_distributions");
  bind_compounds(table);
  bind_built_in_transforms(table);
}

}  // namespace retape::python
