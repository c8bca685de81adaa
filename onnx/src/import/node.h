#pragma once

#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "format/proto.h"
#include "import/block.h"

namespace retape::onnx {

/// Thrown while a node is prepared. Loading collects these into one IoError.
struct Unsupported {
  std::string what;  ///< follows the operator's name, as in "with mode x"
};

/// A node as it is prepared, at load. It notes which attributes have been asked for, so that one
/// which would change the result is never passed over.
class Node {
 public:
  using Blocks = std::map<std::string, std::shared_ptr<const Block>, std::less<>>;

  Node(const proto::Node& node, int64_t opset, const Blocks& blocks, std::string_view first_maker)
      : node_(node), opset_(opset), blocks_(blocks), first_maker_(first_maker) {}

  int64_t opset() const { return opset_; }
  int64_t input_count() const { return std::ssize(node_.inputs); }
  int64_t output_count() const { return std::ssize(node_.outputs); }
  /// The type of the node that makes its first input.
  std::string_view first_maker() const { return first_maker_; }
  bool has(std::string_view name) const { return node_.attributes.contains(name); }

  /// Without a fallback, the attribute is required.
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {});
  bool flag(std::string_view name, bool fallback = false) { return integer(name, fallback) != 0; }
  double real(std::string_view name, std::optional<double> fallback = {});
  std::string text(std::string_view name, std::optional<std::string> fallback = {});
  /// These three are empty if the attribute is absent.
  Shape integers(std::string_view name);
  std::vector<double> reals(std::string_view name);
  std::vector<std::string> texts(std::string_view name);
  Tensor tensor(std::string_view name);
  std::optional<DType> dtype(std::string_view name);
  std::shared_ptr<const Block> block(std::string_view name);

  /// The position of a text among those that are supported. The first is the default.
  template <class Enum = int>
  Enum choice(std::string_view name, std::initializer_list<std::string_view> texts) {
    return static_cast<Enum>(position_of(name, texts));
  }

  /// For attributes that make no difference here.
  void ignore(std::initializer_list<std::string_view> names) { asked_.insert(names); }
  static void require(bool holds, std::string what) {
    if (!holds) throw Unsupported{std::move(what)};
  }
  void check_all_were_asked_for() const;

 private:
  template <class T>
  T attribute(std::string_view name, std::optional<T> fallback);
  int position_of(std::string_view name, std::initializer_list<std::string_view> texts);

  const proto::Node& node_;
  int64_t opset_;
  const Blocks& blocks_;
  std::string_view first_maker_;
  std::set<std::string_view> asked_;
};

}  // namespace retape::onnx
