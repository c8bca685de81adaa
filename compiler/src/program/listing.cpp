#include "program/listing.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <bit>

#include "program/kernel.h"
#include "program/opaque.h"
#include "retape/pointwise/all.h"

namespace retape::compiler {
namespace {

/// A fused step may have thousands.
constexpr size_t most_listed_operands = 12;

std::string text_of(const Program& program, const Operand& operand) {
  const Buffer& buffer = program.buffer_of(operand);
  const Layout& layout = program.layout_of(operand);
  if (buffer.is_constant() && buffer.bytes == element_size(layout.dtype)) {
    return element_text(layout.dtype, buffer.constant->data());
  }
  constexpr const char* prefixes[] = {"in", "out", "t", "c"};
  return fmt::format("{}{}{}:{}[{}]", prefixes[static_cast<int>(buffer.role)],
                     buffer.port >= 0 ? buffer.port : operand.buffer,
                     operand.offset != 0 ? fmt::format("{:+}", operand.offset) : "",
                     brief(layout.dtype), fmt::join(layout.shape, ", "));
}

std::string listed(std::vector<std::string> items) {
  if (const size_t count = items.size(); count > most_listed_operands) {
    items.resize(most_listed_operands);
    items.push_back(fmt::format("and {} more", count - most_listed_operands));
  }
  return fmt::format("{}", fmt::join(items, ", "));
}

}  // namespace

std::string element_text(DType dtype, const std::byte* element) {
  const Scalar number = Scalar::load(dtype, element);
  if (!is_inexact(number.dtype())) return fmt::to_string(number.to<int64_t>());
  double parts[2] = {};
  number.store(complex128, parts);
  return is_complex(number.dtype()) ? fmt::format("{}{:+}j", parts[0], parts[1])
                                    : fmt::to_string(parts[0]);
}

std::string name_of(const Step& step) {
  static constexpr auto names = []<class... Functions>(pointwise::List<Functions...>) {
    return std::array{Functions::name...};
  }(pointwise::All());
  if (step.fusion) return step.fusion->text;
  if (step.opaque) return step.opaque->name();
  if (!step.calls(kernels::map)) return std::string(step.kernel->name);
  const auto [function, part] = step.part();
  return part == 0 ? names[function] : fmt::format("{}.d{}", names[function], part - 1);
}

std::string to_string(const Program& program, const Step& step) {
  std::vector<std::string> written;
  std::vector<std::string> read;
  for (const Operand& operand : step.operands) {
    (operand.writes() ? written : read).push_back(text_of(program, operand));
  }
  return fmt::format("{}{}{}({})", listed(written), written.empty() ? "" : " = ", name_of(step),
                     listed(read));
}

std::string to_string(const Attribute& attribute) {
  switch (attribute.kind) {
    case Attribute::Kind::real: return fmt::to_string(std::bit_cast<double>(attribute.bits));
    case Attribute::Kind::literal: return std::bit_cast<const char*>(attribute.bits);
    default: return fmt::to_string(attribute.bits);
  }
}

std::string to_string(const Program& program) {
  std::string text;
  for (const Step& step : program.steps) text += to_string(program, step) + '\n';
  return text;
}

}  // namespace retape::compiler
