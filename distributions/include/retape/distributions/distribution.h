#pragma once

#include "retape/core/api.h"
#include "retape/core/tensor.h"

namespace retape::distributions {

struct ValidateOptions {
  /// Whether to check the elements of parameters and values, which waits for their device. Shapes
  /// are always checked.
  bool validate_args = true;
};

/// A batch of distributions of one family. Each family is a copyable value that shares its
/// parameters, so gradients reach them.
///
/// A sample's shape is `sample_shape`, then the batch shape, then the event shape. `log_prob` and
/// `entropy` give one number for each event. A method that a family lacks throws ValueError.
class RETAPE_API Distribution {
 public:
  virtual ~Distribution();

  /// The family, as error messages call it.
  const char* name() const { return name_; }
  const Shape& batch_shape() const { return batch_shape_; }
  const Shape& event_shape() const { return event_shape_; }
  bool validate_args() const { return validate_args_; }

  /// The sample is not recorded on the tape.
  Tensor sample(const Shape& sample_shape = {}, const GeneratorOptions& options = {}) const;
  /// A sample through which gradients reach the parameters, if the family `has_rsample`.
  virtual Tensor rsample(const Shape& sample_shape = {}, const GeneratorOptions& = {}) const;
  virtual bool has_rsample() const;
  /// `value` ends in the event shape, and its other dims broadcast with the batch shape.
  virtual Tensor log_prob(const Tensor& value) const = 0;
  /// The distribution function and its inverse.
  virtual Tensor cdf(const Tensor& value) const;
  virtual Tensor icdf(const Tensor& value) const;
  /// In nats.
  virtual Tensor entropy() const = 0;
  Tensor perplexity() const { return entropy().exp(); }

  virtual Tensor mean() const = 0;
  virtual Tensor mode() const = 0;
  virtual Tensor variance() const = 0;
  virtual Tensor stddev() const { return variance().sqrt(); }

 protected:
  Distribution(const char* name, bool validate_args) : name_(name), validate_args_(validate_args) {}
  // Not public, since a copy of this part alone would slice.
  Distribution(const Distribution&) = default;
  Distribution(Distribution&&) = default;
  Distribution& operator=(const Distribution&) = default;
  Distribution& operator=(Distribution&&) = default;

  /// Throws to say that the family has no such method.
  [[noreturn]] void lacks(const char* method) const;
  void set_shapes(const Shape& batch_shape, const Shape& event_shape = {});
  /// Throws unless the present batch shape broadcasts to the new one.
  void expand_batch(const Shape& batch_shape);
  /// The whole shape of a sample.
  Shape extended(const Shape& sample_shape) const;
  /// Throws unless `value` could be a sample by its shape and dtype. Returns the shape of its
  /// log_prob.
  Shape check_value(const char* method, const Tensor& value) const;

 private:
  virtual Tensor draw(const Shape& sample_shape, const GeneratorOptions& options) const = 0;

  const char* name_;
  bool validate_args_;
  Shape batch_shape_;
  Shape event_shape_;
};

/// The base of the families that have `rsample`.
class RETAPE_API Reparameterized : public Distribution {
 public:
  Tensor rsample(const Shape& sample_shape = {}, const GeneratorOptions& = {}) const override = 0;
  bool has_rsample() const override;

 protected:
  using Distribution::Distribution;

 private:
  Tensor draw(const Shape& sample_shape, const GeneratorOptions& options) const override;
};

}  // namespace retape::distributions
