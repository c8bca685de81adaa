#include "ops/samples/samples.h"

namespace retape::testing {

SAMPLES(reduction) {
  sample("sum", {reals({2, 19})}, OF(a.sum()));
  sample("sum", {reals({2, 3, 4})}, OF(a.sum({0, 2})));
  sample("sum", {complexes({2, 3})}, OF(a.sum(0, {.keepdim = true})));
  sample("sum", {reals({2, 0})}, OF(a.sum(1)));
  sample("mean", {reals({2, 3, 4})}, OF(a.mean(1)));
  sample("mean", {reals({})}, OF(a.mean(-1)));
  sample("sum_to_size", {reals({2, 3, 4})}, OF(a.sum_to_size({3, 1})));
  sample("max", {reals({3, 4})}, OF(a.max(0)));
  sample("min", {reals({3, 4})}, OF(a.min(1, {.keepdim = true})));
  sample("argmax", {reals({2, 19})}, OF(a.argmax(1)));
  sample("argmin", {reals({2, 19})}, OF(a.argmin()));
  sample("softmax", {reals({2, 19})}, OF(a.softmax(1)));
  sample("softmax", {reals({3, 2, 2})}, OF(a.softmax(0)));
  sample("log_softmax", {reals({2, 19})}, OF(a.log_softmax(-1)));
  sample("log_softmax", {reals({3, 2})}, OF(a.log_softmax(0)));
  sample("argsort", {reals({3, 4})}, OF(a.argsort(0, {.descending = true})));
}

}  // namespace retape::testing
