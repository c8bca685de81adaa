// The path of an op whose forward says, while it runs, what it saves and writes.

#include <algorithm>

#include "op_node.h"
#include "op_rules.h"
#include "retape/autograd/thread_state.h"

namespace retape {
namespace {

/// Where this very handle is in a list, or -1.
template <class List>
int64_t position_of(const Tensor& tensor, const List& list) {
  int64_t position = 0;
  for (const Tensor& entry : list) {
    if (entry.is_same(tensor)) return position;
    ++position;
  }
  return -1;
}

const detail::Storage* storage_of(const Tensor& tensor) { return tensor.impl().storage.get(); }

const detail::TensorImpl* root_or_self(const Tensor& tensor) {
  const detail::TensorImpl* root = detail::tracked_root(tensor.impl());
  return root ? root : &tensor.impl();
}

}  // namespace

bool ForwardContext::wants(int64_t index) const {
  return records_ && index >= 0 && index < inputs_.size() && inputs_[index].defined() &&
         inputs_[index].requires_grad();
}

void ForwardContext::mark_dirty(const Tensor& input) {
  RETAPE_CHECK(input.defined() && position_of(input, inputs_) >= 0, ValueError,
               "{}: only an input can be marked dirty", name_);
  detail::check_writable(name_, input.impl());
  if (position_of(input, dirty_) >= 0) return;
  if (records_ && is_inexact(input.dtype())) {
    detail::check_recordable_write(name_, input);
    // The second write would take its old values from the first, and so from this very op.
    RETAPE_CHECK(std::ranges::count(dirty_, root_or_self(input), root_or_self) == 0, AutogradError,
                 "{}: two of its dirty inputs are parts of one tensor, so the tape cannot follow "
                 "the writes; pass that tensor whole, or clone one of them",
                 name_);
  }
  dirty_.push_back(input);
}

namespace detail {

class ContextualCall {
 public:
  ContextualCall(const OpInfo& info, const void* op, Inputs inputs)
      : info_(info),
        op_(op),
        inputs_(inputs),
        context_(info.name, inputs,
                 check_inputs(info, inputs) && thread_state.grad_enabled && !info.gives_constants) {
  }

  TensorList run() {
    // The inputs' edges are taken before the forward, because a write in it would give a view a
    // different edge.
    if (context_.records_) node_ = OpNode::record(info_, op_, inputs_, false);
    run_forward();
    if (node_) keep_saved();

    TensorList results = returned_;
    for (int64_t k = 0; k < results.size(); ++k) {
      if (!is_written(k)) make_fresh(info_, results[k]);
    }
    if (node_) record(results);
    return results;
  }

 private:
  void run_forward() {
    std::vector<uint64_t> versions;
    for (const Tensor& input : inputs_) {
      versions.push_back(input.defined() ? storage_of(input)->version() : 0);
    }
    {
      const Override no_grad(thread_state.grad_enabled, false);
      returned_ = info_.forward_in_context(op_, context_, inputs_);
    }
    for (const Tensor& dirty : context_.dirty_) {
      dirty.impl().storage->note_write(info_.name);
      RETAPE_CHECK(position_of(dirty, returned_) >= 0, AutogradError,
                   "{}: an input that is marked dirty must be among the results", info_.name);
    }
    for (int64_t i = 0; i < inputs_.size(); ++i) {
      if (!context_.wants(i)) continue;
      const Storage* storage = storage_of(inputs_[i]);
      RETAPE_CHECK(storage->version() == versions[i] ||
                       std::ranges::count(context_.dirty_, storage, storage_of) > 0,
                   AutogradError,
                   "{}: its forward changed input {} with {}, but did not mark it dirty",
                   info_.name, i, storage->last_writer());
    }
  }

  /// Whether result `k` is a dirty input. Returned twice, it is that input only the first time.
  bool is_written(int64_t k) const {
    return position_of(returned_[k], context_.dirty_) >= 0 &&
           position_of(returned_[k], returned_) == k;
  }

  bool has_gradient(int64_t k) const {
    return k < returned_.size() - info_.statistics && is_inexact(returned_[k].dtype()) &&
           position_of(returned_[k], context_.constant_) < 0;
  }

  void keep(int64_t slot, bool linked, const Tensor& tensor) const {
    if (tensor.defined()) {
      node_->keep(slot, linked ? OpNode::Kind::linked : OpNode::Kind::constant, tensor);
    } else {
      node_->keep_absent(slot);
    }
  }

  void keep_saved() {
    OpNode::Keeps& keeps = node_->keeps();
    keeps.extras = make_ref<OpNode::Extras>();
    keeps.extras->values = std::move(context_.values_);
    for (const Tensor& tensor : context_.saved_) {
      const int64_t input = position_of(tensor, inputs_);
      const int64_t result = tensor.defined() ? position_of(tensor, returned_) : -1;
      if (result >= 0 && (input < 0 || is_written(result))) {
        keep(OpNode::result_slot(result), has_gradient(result), tensor);
      } else if (input < 0 && tensor.defined() && tensor.requires_grad()) {
        node_->keep(OpNode::no_slot, OpNode::Kind::as_given, tensor);
        keeps.extras->handles.resize(keeps.tensors.size());
        keeps.extras->handles.back() = tensor;
      } else {
        keep(input >= 0 ? input : OpNode::no_slot, input >= 0, tensor);
      }
    }
    if (context_.saves_everything_) {
      for (int64_t i = 0; i < inputs_.size(); ++i) {
        // A dirty input is not saved as an input, because its old values have been overwritten.
        if (position_of(inputs_[i], context_.dirty_) < 0) keep(i, true, inputs_[i]);
      }
      for (int64_t k = 0; k < returned_.size(); ++k) {
        keep(OpNode::result_slot(k), returned_[k].defined() && has_gradient(k), returned_[k]);
      }
    }
  }

  void record(const TensorList& results) const {
    node_->set_results(results);
    for (int64_t k = 0; k < results.size(); ++k) {
      const Tensor& result = results[k];
      if (!has_gradient(k)) {
        RETAPE_CHECK(!is_written(k) || !result.requires_grad(), AutogradError,
                     "{}: an input that requires grad cannot be both dirty and not differentiable",
                     info_.name);
        continue;
      }
      Edge edge{Ref<autograd::Node>::share(node_.get()), static_cast<uint32_t>(k)};
      if (is_written(k)) {
        rebase(result, std::move(edge), position_of(result, inputs_));
      } else {
        set_edge(result.impl(), std::move(edge));
        guard_if_aliased(result, inputs_);
        if (std::ranges::count(results, storage_of(result), storage_of) > 1) {
          result.impl().history.untracked = true;
        }
      }
    }
  }

  const OpInfo& info_;
  const void* op_;
  Inputs inputs_;
  ForwardContext context_;
  Ref<OpNode> node_;
  TensorList returned_;
};

TensorList dispatch_with_context(const OpInfo& info, const void* op, Inputs inputs) {
  RETAPE_CHECK(info.forward_in_context, ValueError, "{}: this op only works in place", info.name);
  return ContextualCall(info, op, inputs).run();
}

}  // namespace detail
}  // namespace retape
