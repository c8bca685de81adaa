#include "recording/trace.h"

#include <algorithm>
#include <cstring>

#include "program/listing.h"
#include "program/opaque.h"

namespace retape::compiler {
namespace {

bool are_alike(const Buffer& a, const Buffer& b) {
  if (a.role != b.role || a.device != b.device || a.port != b.port) return false;
  if (a.role == Buffer::Role::input) return true;
  return a.bytes == b.bytes &&
         (!a.is_constant() || std::memcmp(a.constant->data(), b.constant->data(), a.bytes) == 0);
}

bool are_alike(const Program& p, const Operand& a, const Program& q, const Operand& b) {
  return a == b && p.layout_of(a) == q.layout_of(b) && are_alike(p.buffer_of(a), q.buffer_of(b));
}

bool are_alike(const Program& p, const Step& a, const Program& q, const Step& b) {
  if (a.kernel != b.kernel || (a.opaque && !a.opaque->is_like(*b.opaque))) return false;
  return a.attributes == b.attributes &&
         std::ranges::equal(a.operands, b.operands, [&](const Operand& x, const Operand& y) {
           return are_alike(p, x, q, y);
         });
}

/// For two steps that are listed alike.
std::string hidden_difference(const Program& p, const Step& a, const Program& q, const Step& b) {
  const auto [x, y] = std::ranges::mismatch(a.attributes, b.attributes);
  if (x != a.attributes.end() && y != b.attributes.end()) {
    return fmt::format("had the setting {} and now has {}", to_string(*x), to_string(*y));
  }
  for (int64_t i = 0; i < std::min(a.operands.size(), b.operands.size()); ++i) {
    const Buffer& before = p.buffer_of(a.operands[i]);
    const Buffer& now = q.buffer_of(b.operands[i]);
    if (!before.is_constant() || !now.is_constant()) continue;
    const DType dtype = p.layout_of(a.operands[i]).dtype;
    const int64_t size = element_size(dtype);
    for (int64_t at = 0; at + size <= std::min(before.bytes, now.bytes); at += size) {
      const std::byte* old_element = before.constant->data() + at;
      const std::byte* new_element = now.constant->data() + at;
      if (std::memcmp(old_element, new_element, size) == 0) continue;
      return fmt::format("had the constant {} and now has {}", element_text(dtype, old_element),
                         element_text(dtype, new_element));
    }
  }
  return "has other strides or buffers";
}

std::string step_difference(const Program& before, const Program& now, size_t position) {
  const auto text_in = [&](const Program& program) {
    return position < program.steps.size() ? to_string(program, program.steps[position])
                                           : "nothing";
  };
  const std::string old_text = text_in(before);
  const std::string new_text = text_in(now);
  if (old_text != new_text)
    return fmt::format("kernel {} was `{}` and is now `{}`", position, old_text, new_text);
  return fmt::format("kernel {}, `{}`, {}", position, old_text,
                     hidden_difference(before, before.steps[position], now, now.steps[position]));
}

}  // namespace

Program Trace::part(int first_step, int end_step, std::span<const int> ported,
                    size_t inputs) const {
  Program part{
      {}, program.layouts, {program.steps.begin() + first_step, program.steps.begin() + end_step}};
  std::vector<int> numbers(program.buffers.size(), -1);
  for (const int buffer : ported) {
    const auto port = static_cast<int>(part.buffers.size());
    const Buffer& whole = program.buffers[buffer];
    numbers[buffer] =
        part.add({std::cmp_less(port, inputs) ? Buffer::Role::input : Buffer::Role::output,
                  whole.device, whole.bytes, port});
  }
  for (Step& step : part.steps) {
    for (Operand& operand : step.operands) {
      int& number = numbers[operand.buffer];
      if (number < 0) number = part.add(program.buffer_of(operand));
      operand.buffer = number;
    }
  }
  return part;
}

Program Trace::forward() const {
  std::vector<int> buffers;
  for (const Port& port : ports) buffers.push_back(port.buffer);
  return part(0, forward_steps, buffers,
              std::ranges::count_if(ports, [](Port port) { return port.tensor >= 0; }));
}

std::optional<std::string> difference(const Trace& before, const Trace& now) {
  const Program& p = before.program;
  const Program& q = now.program;
  const auto [old_step, new_step] = std::ranges::mismatch(
      p.steps, q.steps, [&](const Step& a, const Step& b) { return are_alike(p, a, q, b); });
  if (old_step != p.steps.end() || new_step != q.steps.end()) {
    return step_difference(p, q, old_step - p.steps.begin());
  }
  if (before.ports != now.ports) return "it reads other tensors";
  if (before.result_words != now.result_words) return "it returns other plain values";

  const auto same_outcome = [&](const Outcome& a, const Outcome& b) {
    return a == b && (a.kind != Outcome::Kind::made || are_alike(p, a.place, q, b.place));
  };
  const auto same_sweep = [&](const Sweep& a, const Sweep& b) {
    return a.end_step == b.end_step && a.seeds == b.seeds && !a.error == !b.error &&
           std::ranges::equal(a.grads, b.grads, same_outcome);
  };
  const bool leaves_the_same =
      before.forward_steps == now.forward_steps && before.written == now.written &&
      before.summed == now.summed && before.grad_changes == now.grad_changes &&
      std::ranges::equal(before.outcomes, now.outcomes, same_outcome) &&
      before.derivative.results == now.derivative.results &&
      before.derivative.feeds == now.derivative.feeds &&
      before.derivative.inputs == now.derivative.inputs &&
      std::ranges::equal(before.derivative.sweeps, now.derivative.sweeps, same_sweep);
  if (!leaves_the_same) return "it leaves other results or gradients";
  return std::nullopt;
}

}  // namespace retape::compiler
