// Prints docs/ops.md: the registry's ops, with their declarations from the public headers.

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <vector>

#include "retape/ops/registry.h"

namespace {

namespace fs = std::filesystem;

/// A header's code on one line, without comments.
std::string code_of(const fs::path& header) {
  std::ifstream file(header);
  std::string code;
  for (std::string word; file >> word;) {
    if (word.starts_with("//")) {
      std::getline(file, word);
    } else {
      code += (code.ends_with('(') ? "" : " ") + word;
    }
  }
  return code;
}

std::string without(std::string text, std::string_view part) {
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part)) {
    text.erase(at, part.size());
  }
  return text;
}

/// Each declaration of `name` in `code`, as `Result name(parameters)`.
std::vector<std::string> declarations(const std::string& code, const std::string& name) {
  std::vector<std::string> found;
  const std::string opening = " " + name + "(";
  for (size_t at = code.find(opening); at != std::string::npos; at = code.find(opening, at + 1)) {
    const size_t start = code.rfind(' ', at - 1) + 1;
    const std::string result = code.substr(start, at - start);
    const bool is_type = result.starts_with("std::") || result == "bool" ||
                         (std::isupper(result[0]) != 0 && !result.ends_with(','));
    if (!is_type) continue;
    const std::string whole = code.substr(start, code.find(')', at) + 1 - start);
    found.push_back(without(without(without(whole, "const "), "&"), "std::"));
  }
  return found;
}

std::string in_lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(letter));
  return text;
}

std::string kind_of(const retape::OpInfo* info) {
  if (!info) return "composed";
  if (info->returns_views) return "view";
  return info->backward ? "own backward" : "no derivative";
}

constexpr const char* introduction = R"(# Op reference

Every op in the registry, in alphabetical order of family and name. Arguments mean what they mean in
PyTorch; `const`, `&` and `std::` are left out. An `Operand` is a tensor or a plain number, and the
fields of each options struct are in `retape/core/options.h` or beside the function.

"Methods" names the forms that `Tensor` has, which take their first operand from the object. An op
is *composed* if it only calls other ops, which then give it its gradient. Ops that appear only as a
`grad_fn` or to an interceptor are named below each table.

This page is generated, and a test compares it with the registry. To renew it:

    build/release/bin/op_reference > docs/ops.md
)";

}  // namespace

int main() {
  const fs::path root = SOURCE_FOLDER;
  const std::string methods = code_of(root / "core/include/retape/core/tensor.h");
  const fs::directory_iterator folder(root / "ops/include/retape/ops");
  std::string functions;
  for (const fs::path& header : std::set<fs::path>(begin(folder), end(folder))) {
    functions += code_of(header);
  }

  std::vector<retape::RegisteredOp> ops = retape::registered_ops();
  std::set<std::string> families;
  for (const retape::RegisteredOp& op : ops) families.insert(op.family);
  std::ranges::sort(ops, {},
                    [](const auto& op) { return std::pair(in_lower_case(op.name), op.name); });

  fmt::print("{}", introduction);
  for (std::string family : families) {
    std::string rows;
    std::string inner;
    for (const retape::RegisteredOp& op : ops) {
      if (op.family != family) continue;
      std::string calls;
      for (const std::string& call : declarations(functions, op.name)) {
        calls += fmt::format("{}`{}`", calls.empty() ? "" : "<br>", call);
      }
      std::string forms;
      for (const std::string& name : {op.name, op.name + "_"}) {
        const std::vector<std::string> overloads = declarations(methods, name);
        if (overloads.empty()) continue;
        forms +=
            fmt::format("{}`{}`", forms.empty() ? "" : " ", calls.empty() ? overloads[0] : name);
      }
      if (calls.empty() && forms.empty()) {
        inner += fmt::format("{}`{}`", inner.empty() ? "" : ", ", op.name);
      } else {
        rows += fmt::format("| {} | {} | {} | {} |\n", op.name, calls, forms, kind_of(op.info));
      }
    }
    family[0] = static_cast<char>(std::toupper(family[0]));
    fmt::print("\n## {}\n\n| Op | Functions | Methods | Kind |\n|---|---|---|---|\n{}", family,
               rows);
    if (!inner.empty()) fmt::print("\nOn the tape only: {}.\n", inner);
  }
}
