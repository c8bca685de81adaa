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
/// `entropy` give one number for each event.
class RETAPE_API Distribution {
 public:
  virtual ~Distribution();

  const Shape& batch_shape() const { return batch_shape_; }
  const Shape& event_shape() const { return event_shape_; }
  bool validate_args() const { return validate_args_; }

  /// The sample is not recorded on the tape. The continuous families also have `rsample`, which is.
  Tensor sample(const Shape& sample_shape = {}, const GeneratorOptions& options = {}) const;
  /// `value` ends in the event shape, and its other dims broadcast with the batch shape.
  virtual Tensor log_prob(const Tensor& value) const = 0;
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

  const char* name() const { return name_; }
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

}  // namespace retape::distributions
