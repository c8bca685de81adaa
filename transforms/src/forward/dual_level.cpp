#include "forward/dual_level.h"

#include <algorithm>

#include "aliases.h"
#include "layouts.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"
#include "retape/tensor.h"

namespace retape::transforms {
namespace {

constinit thread_local DualLevel* newest_dual_level = nullptr;

bool have_one_storage(const Tensor& a, const Tensor& b) {
  return a.defined() && b.defined() && a.impl().storage.get() == b.impl().storage.get();
}

Ref<Tangent> tangent_for(const Tensor& x, Tensor values) {
  return detail::make_ref<Tangent>(std::move(values), x.stride(), x.impl().offset);
}

/// Whether `x` is the very tensor that the tangent was made for, and not another view.
bool is_root(const Tangent& tangent, const Tensor& x) {
  return x.impl().offset == tangent.offset && x.dtype() == tangent.values.dtype() &&
         x.shape() == tangent.values.shape() &&
         detail::same_strides(x.shape(), x.stride(), tangent.strides);
}

bool is_laid_out(const Tangent& tangent) {
  return detail::same_strides(tangent.values.shape(), tangent.values.stride(), tangent.strides);
}

void lay_out(Tangent& tangent) {
  const GradMode keeps_history(true);
  tangent.values = copy_with_strides(tangent.values, tangent.strides);
}

int64_t shift_of(const Tensor& x, const Tangent& tangent) {
  return x.impl().offset * x.element_size() - tangent.offset * tangent.values.element_size();
}

/// Makes the tangent that of the whole storage of `x`, with zeros where it had no elements.
void widen_to_storage(Tangent& tangent, const Tensor& x) {
  const GradMode keeps_history(true);
  const Tensor part = tangent.values;
  const Tensor whole =
      part.new_zeros(static_cast<int64_t>(x.impl().storage->bytes()) / part.element_size());
  detail::restrided(whole, part.shape(), tangent.strides, tangent.offset).copy_(part);
  tangent.values = whole;
  tangent.strides = 1;
  tangent.offset = 0;
}

/// The tangent of another view of the same storage.
Tensor view_of(Tangent& tangent, const Tensor& x) {
  if (x.numel() == 0) return zeros_like(x);
  const int64_t reach =
      shift_of(x, tangent) + detail::extent(x.shape(), x.stride()) * x.element_size();
  const int64_t span =
      detail::extent(tangent.values.shape(), tangent.strides) * tangent.values.element_size();
  // as_strided can reach beyond the tensor that it is called on.
  if (shift_of(x, tangent) < 0 || reach > span) widen_to_storage(tangent, x);
  if (!is_laid_out(tangent)) lay_out(tangent);
  return view_like(tangent.values, x, shift_of(x, tangent), false);
}

/// A rule's result in the shape and the dtype of the tensor that it belongs to.
Tensor conformed(const char* op, const Tensor& tangent, const Tensor& primal) {
  if (tangent.shape() == primal.shape()) return tangent.to(primal.device(), primal.dtype());
  RETAPE_CHECK(detail::broadcasts_to(tangent.shape(), primal.shape()), AutogradError,
               "{}: its tangent rule gave shape {} for a result of shape {}", op, tangent.shape(),
               primal.shape());
  return tangent.to(primal.device(), primal.dtype()).expand(primal.shape());
}

bool is_linear(const OpCall& call) {
  return call.op.is_linear && call.op.is_linear(call.attributes);
}

/// Runs a linear op on the tangents of its inputs, or in place on `target`.
TensorList run_on_tangents(const OpCall& call, const TangentContext& t, const Tensor& target = {}) {
  InputList inputs;
  for (int64_t i = 0; i < t.input_count(); ++i) {
    const bool is_index = ((call.op.index_inputs >> std::min<int64_t>(i, 31)) & 1U) != 0;
    inputs.add(i == 0 && call.in_place ? target : is_index ? t.input(i) : t.of(i));
  }
  return OpCall{call.op, call.attributes, inputs, call.in_place}.run(inputs);
}

}  // namespace

DualLevel::DualLevel(bool follows_tape)
    : Level(thread_state.transforms.dual_levels),
      follows_tape_(follows_tape),
      older_(std::exchange(newest_dual_level, this)) {}

DualLevel::~DualLevel() {
  DualLevel** link = &newest_dual_level;
  while (*link && *link != this) link = &(*link)->older_;
  if (*link) *link = older_;
  for (const Ref<detail::Storage>& storage : cyclic_) forget(*storage);
}

void DualLevel::forget(const detail::Storage& storage) const {
  if (!storage.annex()) return;
  for (Notes::Dual& dual : static_cast<Notes&>(*storage.annex()).duals) {
    if (dual.level == serial()) dual.tangent = {};
  }
}

DualLevel& DualLevel::current(const char* op) {
  Level* level = innermost();
  while (level && !dynamic_cast<DualLevel*>(level)) level = level->enclosing();
  RETAPE_CHECK(level, AutogradError, "{}: it needs an open dual level", op);
  return static_cast<DualLevel&>(*level);
}

void DualLevel::check_not_batched_inside(const char* op, const Tensor& x) const {
  RETAPE_CHECK(!detail::is_batched(x) || Notes::of(x)->batched_by < serial(), AutogradError,
               "{}: the tensor is batched by a vmap inside the dual level; open the level inside "
               "the vmap too, or use func::jvp",
               op);
}

Tensor DualLevel::make_dual(const char* op, const Tensor& primal, const Tensor& tangent) {
  RETAPE_CHECK(is_inexact(primal.dtype()) && is_inexact(tangent.dtype()) &&
                   (primal.is_complex() || !tangent.is_complex()),
               DTypeError, "{}: a tensor of {} cannot have a tangent of {}", op, primal.dtype(),
               tangent.dtype());
  RETAPE_CHECK(primal.shape() == tangent.shape(), ShapeError,
               "{}: a tensor of shape {} cannot have a tangent of shape {}", op, primal.shape(),
               tangent.shape());
  RETAPE_CHECK(primal.device() == tangent.device(), DeviceError,
               "{}: the tensor is on {}, but its tangent is on {}", op, primal.device(),
               tangent.device());
  check_not_batched_inside(op, primal);
  check_not_batched_inside(op, tangent);
  const SeenFrom around(outer());
  // Elements that share a cell could not have different tangents.
  const bool overlaps =
      !primal.is_contiguous() && detail::may_overlap_itself(primal.shape(), primal.stride());
  Tensor dual = distinct_alias(overlaps ? primal.clone() : primal);
  give(dual, tangent_for(dual, tangent.to(dual.dtype())));
  has_recorded_tangents_ = has_recorded_tangents_ || tangent.requires_grad();
  return dual;
}

Tensor DualLevel::primal_of(const Tensor& dual) {
  check_not_batched_inside("unpack_dual", dual);
  const SeenFrom around(outer());
  return distinct_alias(dual);
}

Tensor DualLevel::tangent_of(const Tensor& dual) {
  check_not_batched_inside("unpack_dual", dual);
  const SeenFrom around(outer());
  return read(dual);
}

Tangent* DualLevel::find(const Tensor& x) const {
  if (!x.defined()) return nullptr;
  const uint32_t id = x.impl().history.alias_id;
  if (const Notes* notes = Notes::of(x)) {
    for (const Notes::Dual& dual : notes->duals) {
      if (dual.level == serial() && dual.alias_id == id) return dual.tangent.get();
    }
  }
  return id != 0 ? find_given(x) : nullptr;
}

Tangent* DualLevel::find_given(const Tensor& x) const {
  const uint32_t id = x.impl().history.alias_id;
  const Given* given = std::ranges::lower_bound(given_, id, {}, &Given::alias_id);
  const bool is_found = given != given_.end() && given->alias_id == id &&
                        given->storage.get() == x.impl().storage.get();
  return is_found ? given->tangent.get() : nullptr;
}

// Ids rise, so this appends unless they have wrapped around.
void DualLevel::give(const Tensor& x, Ref<Tangent> tangent) {
  const uint32_t id = x.impl().history.alias_id;
  const int64_t place = std::ranges::lower_bound(given_, id, {}, &Given::alias_id) - given_.begin();
  given_.insert(place, {id, x.impl().storage, std::move(tangent)});
}

Tensor DualLevel::read(const Tensor& x) const {
  Tangent* tangent = find(x);
  if (!tangent || (follows_tape_ && !x.requires_grad())) return {};
  return is_root(*tangent, x) && !is_off_tape_view(x) ? tangent->values : view_of(*tangent, x);
}

void DualLevel::attach(const Tensor& x, Ref<Tangent> tangent) {
  if (tangent->values.requires_grad()) cyclic_.push_back(x.impl().storage);
  auto& duals = Notes::make_for(x).duals;
  // A buffer that is written in level after level would otherwise collect all their tangents.
  const auto is_over = [](const Notes::Dual& dual) {
    const DualLevel* open = newest_dual_level;
    while (open && open->serial() != dual.level) open = open->older_;
    return open == nullptr;
  };
  const auto unused = std::ranges::find_if(duals, is_over);
  Notes::Dual& place = unused != duals.end() ? *unused : duals.emplace_back();
  place = {serial(), x.impl().history.alias_id, std::move(tangent)};
}

void DualLevel::share(const Tensor& original, const Tensor& alias, bool keeps_history) {
  Tangent* found = find(original);
  if (!found) return;
  auto tangent = keeps_history ? Ref<Tangent>::share(found)
                               : detail::make_ref<Tangent>(off_tape(found->values), found->strides,
                                                           found->offset);
  if (find_given(original)) {
    give(alias, std::move(tangent));
  } else {
    attach(alias, std::move(tangent));
  }
}

// Tangents are shared freely, as between a sum and its only dual term, and copied before a write.
Tensor DualLevel::writable(const Tensor& target) {
  if (!find(target)) {
    const Tensor whole = whole_of(target);
    attach(target, tangent_for(whole, zeros_like(whole)));
  }
  Tangent& tangent = *find(target);
  const detail::History& history = tangent.values.impl().history;
  const bool refuses_write =
      history.untracked || history.owns_node || (history.root && history.root->history.owns_node);
  if (!is_laid_out(tangent) || !detail::is_unshared(tangent.values) || refuses_write)
    lay_out(tangent);
  if (is_root(tangent, target)) return tangent.values;
  Tensor region = view_of(tangent, target);
  if (region.numel() > 0) check_is_view("copy", region, tangent.values);
  return region;
}

void DualLevel::note_written(const Tensor& target) {
  const Ref<detail::Storage>& storage = target.impl().storage;
  const bool is_known = !cyclic_.empty() && cyclic_.back().get() == storage.get();
  if (!is_known && Notes::of(target) && find(target)->values.requires_grad())
    cyclic_.push_back(storage);
}

void DualLevel::write(const Tensor& target, const Tensor& tangent) {
  Tangent* old = find(target);
  if (!tangent.defined()) {
    if (old) writable(target).zero_();
    return;
  }
  if (old && is_root(*old, target)) {
    old->values = tangent;
  } else {
    writable(target).copy_(tangent);
  }
  note_written(target);
}

void DualLevel::attach_all(const OpInfo& op, Inputs inputs, TensorList& results,
                           const TensorList& tangents) {
  const int64_t with_tangents = results.size() - op.statistics;
  RETAPE_CHECK(tangents.size() >= with_tangents && tangents.size() <= results.size(), AutogradError,
               "{}: its tangent rule gave {} tangents for {} results", op.name, tangents.size(),
               with_tangents);
  for (int64_t k = 0; k < with_tangents; ++k) {
    Tensor& result = results[k];
    if (!is_inexact(result.dtype())) continue;
    const Tensor tangent =
        tangents[k].defined() ? conformed(op.name, tangents[k], result) : Tensor();
    bool is_input = false;
    bool is_alias = !result.is_contiguous() && !detail::is_dense(result);
    for (const Tensor& x : inputs) {
      is_input = is_input || result.is_same(x);
      is_alias = is_alias || have_one_storage(result, x);
    }
    if (is_input) {
      write(result, tangent);
      continue;
    }
    // A custom op may return elements that have another tangent already.
    if (is_alias || find(result)) result = result.clone();
    if (tangent.defined()) attach(result, tangent_for(result, tangent));
  }
}

TensorList DualLevel::update(const OpCall& call, TensorList tangents) {
  const Tensor& target = call.inputs[0];
  // A part of the target's tangent is copied, so that the write need not copy the whole.
  for (Tensor& tangent : tangents) {
    const Tangent* root = find(target);
    if (root && have_one_storage(tangent, root->values) && !tangent.is_same(root->values)) {
      tangent = tangent.clone();
    }
  }
  if (is_linear(call)) {
    call.run(call.inputs);
    tangents[0] = Tensor();
    const Tensor region = writable(target);
    run_on_tangents(call, {call.inputs, {&target, 1}, tangents}, region);
    note_written(target);
    return target;
  }
  TensorList old;
  for (const Tensor& x : call.inputs) old.push_back(have_one_storage(x, target) ? x.clone() : x);
  TensorList results = call.run(call.inputs);
  const TensorList found =
      call.op.tangent(call.attributes, {InputList().add_all(old), results, tangents});
  tangents = {};
  attach_all(call.op, call.inputs, results, found);
  return results;
}

TensorList DualLevel::transform(const OpCall& call) {
  const OpInfo& op = call.op;
  const bool writes_constants =
      call.in_place && (!is_inexact(call.inputs[0].dtype()) || call.inputs[0].numel() == 0);
  if (op.returns_views || op.gives_constants || writes_constants ||
      (follows_tape_ && !is_grad_enabled())) {
    return call.run(call.inputs);
  }
  TensorList tangents;
  for (const Tensor& x : call.inputs) tangents.push_back(read(x));
  if (std::ranges::none_of(tangents, &Tensor::defined)) return call.run(call.inputs);

  // What a hook on saved tensors gives back would have no tangent.
  const Override<const autograd::SavedTensorHooks*> no_hooks(
      detail::look_up_thread().saved_tensor_hooks, nullptr);
  const bool has_rule = op.tangent || is_linear(call);
  if (!has_rule && op.backward) return derive(call, tangents);
  if (has_rule && call.in_place) return update(call, std::move(tangents));

  TensorList results = call.run(call.inputs);
  if (std::ranges::none_of(results, is_inexact, &Tensor::dtype)) return results;
  RETAPE_CHECK(has_rule, AutogradError,
               "{}: this op has no derivative; detach its inputs to treat it as a constant",
               op.name);
  const TangentContext context(call.inputs, results, tangents);
  attach_all(op, call.inputs, results,
             op.tangent ? op.tangent(call.attributes, context) : run_on_tangents(call, context));
  return results;
}

}  // namespace retape::transforms
