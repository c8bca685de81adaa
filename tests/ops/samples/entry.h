#pragma once

// Every registered op has one entry in this folder, and the tests fail without it:
//
//     OP(index_select) {
//       SAMPLE((reals({2, 3, 2}), tensor({1, 1, 0})), a.index_select(any.integer(1), b));
//     }
//
// A SAMPLE gives input tensors, and an expression that calls them a, b, c and d and may write to
// them. registry_test.cpp checks its results and gradients, and there `any.integer(1)` is just 1.
// The wild run evaluates the same expression many times, while it mutates the inputs and whatever
// comes from `any` into wrong and extreme values. ops/wild/arguments.h lists what `any` offers.
//
// A WILD expression is for the wild run alone, and takes its tensors from `any` too. Add one for
// the forms and options that the samples leave out.
//
// The wild run also passes expanded tensors of 2^40 elements. An op that would rightly read them
// all, as a sum does, opens its entry with OP(name, Operands::small). If only some of its calls
// would, they come last, after `entry.operands = Operands::small;`.

#include <cmath>

#include "ops/samples/inputs.h"
#include "ops/samples/samples.h"

namespace retape::testing {

using wild::Operands;

struct Entry {
  Operands operands = Operands::also_huge;  ///< of the wild calls that are added next
  std::vector<std::pair<Sample, Operands>> samples = {};
  wild::Calls wild_calls = {};
};

/// `fill` runs when the entries are first needed, since it makes tensors.
bool add_entry(const char* op, void (*fill)(Entry&), Operands operands = Operands::also_huge);

}  // namespace retape::testing

#define OP(name, ...)                                                                            \
  static void name##_entry(Entry& entry);                                                        \
  static const bool name##_is_added = add_entry(#name, name##_entry __VA_OPT__(, ) __VA_ARGS__); \
  static void name##_entry(Entry& entry)

#define WITHOUT_PARENTHESES(...) __VA_ARGS__

#define SAMPLE(inputs, ...)                                                                    \
  entry.samples.emplace_back(                                                                  \
      Sample{{WITHOUT_PARENTHESES inputs},                                                     \
             []([[maybe_unused]] Arguments& any, [[maybe_unused]] const Tensor& a,             \
                [[maybe_unused]] const Tensor& b, [[maybe_unused]] const Tensor& c,            \
                [[maybe_unused]] const Tensor& d) { return detail::as_tensors(__VA_ARGS__); }, \
             #__VA_ARGS__},                                                                    \
      entry.operands)

#define WILD(...) entry.wild_calls.push_back(WILD_CALL(entry.operands, __VA_ARGS__))
