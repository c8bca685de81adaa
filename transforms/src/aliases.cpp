#include "aliases.h"

#include "level.h"
#include "retape/core/annex.h"
#include "retape/tensor.h"

namespace retape::transforms {
namespace {

Tensor with_new_id(const Tensor& original, Tensor alias, bool keeps_history) {
  alias.impl().history.alias_id = detail::new_alias_id();
  for (Level* level = Level::innermost(); level; level = level->enclosing()) {
    const SeenFrom around(level->outer());
    level->share(original, alias, keeps_history);
  }
  return alias;
}

}  // namespace

Tensor distinct_alias(const Tensor& x) { return with_new_id(x, x.index({}), true); }

Tensor off_tape(const Tensor& x) {
  if (!x.defined() || !x.requires_grad()) return x;
  return Level::innermost() ? with_new_id(x, x.detach(), false) : x.detach();
}

Tensor tracked(const Tensor& x, bool is_linked) {
  const Tensor source = x.is_inference() ? x.clone() : x;
  const GradMode mode(is_linked);
  return source.index({}).requires_grad_();
}

}  // namespace retape::transforms
