// Lists of tensors, which exporters use inside a graph for `unbind` and for appending in a loop.

#include "import/operator.h"

namespace retape::onnx {
namespace {

using Sequence = std::vector<Tensor>;

const Sequence& sequence_in(const Value& value) {
  RETAPE_CHECK(value.sequence, ValueError, "expected a sequence, got a tensor");
  return *value.sequence;
}

TensorList give(const Call& c, Sequence items) {
  c.set(0, {.sequence = std::make_shared<Sequence>(std::move(items))});
  return {};
}

/// Takes the items over if nothing else holds them, so that appending in a loop stays linear.
Sequence items_to_change(const Call& c) {
  const Value value = c.take(0);
  const Sequence& items = sequence_in(value);
  return value.sequence.use_count() == 1 ? std::exchange(*value.sequence, {}) : items;
}

TensorList inserting(Call& c) {
  Sequence items = items_to_change(c);
  const int64_t count = std::ssize(items);
  const int64_t at = c.has(2) ? c.integer(2) : count;
  items.insert(items.begin() + (at == count ? at : checked_axis(at, count)), c[1]);
  return give(c, std::move(items));
}

TensorList erasing(Call& c) {
  Sequence items = items_to_change(c);
  items.erase(items.begin() + checked_axis(c.has(1) ? c.integer(1) : -1, std::ssize(items)));
  return give(c, std::move(items));
}

TensorList item_at(Call& c) {
  const Sequence& items = sequence_in(c.value(0));
  return items[checked_axis(c.integer(1), std::ssize(items))];
}

TensorList sequence_length(Call& c) {
  c.set(0, Call::host_value(std::ssize(sequence_in(c.value(0))), true));
  return {};
}

Kernel splitting_to_sequence(Node& n) {
  return [axis = n.integer("axis", 0), keepdim = n.flag("keepdims", true)](Call& c) {
    const Tensor x = c[0];
    if (!c.has(1)) return give(c, keepdim ? x.split(1, axis) : x.unbind(axis));
    return give(c, c.value(1).tensor.dim() == 0 ? x.split(c.integer(1), axis)
                                                : x.split(c.integers(1), axis));
  };
}

Kernel joining_sequence(Node& n) {
  return [axis = n.integer("axis"), stacks = n.flag("new_axis")](Call& c) {
    return stacks ? stack(sequence_in(c.value(0)), axis) : cat(sequence_in(c.value(0)), axis);
  };
}

}  // namespace

void add_sequence_operators(Operators& table) {
  const auto with_position = [](int at) {
    return Traits{.on_host = inputs_at(at), .never_on_host = true};
  };
  table.add("SequenceEmpty", [](Node& n) -> Kernel {
    n.ignore({"dtype"});
    return [](Call& c) { return give(c, {}); };
  });
  table.add("SequenceConstruct", [](Call& c) { return give(c, c.all()); }, {.never_on_host = true});
  table.add("SequenceInsert", inserting, with_position(2));
  table.add("SequenceErase", erasing, with_position(1));
  table.add("SequenceAt", item_at, with_position(1));
  table.add("SequenceLength", sequence_length, {.reads_only_shape = true});
  table.add("SplitToSequence", splitting_to_sequence, with_position(1));
  table.add("ConcatFromSequence", joining_sequence);
}

}  // namespace retape::onnx
