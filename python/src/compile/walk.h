#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "compile/plans.h"
#include "compile/seen.h"
#include "retape/core/watch.h"

namespace retape::python {

/// Shows a Watch all the Python state that one call can reach. Each value starts with a word for
/// its type, and each list of them has a length or an end, so two states never give the same words.
class Walk {
 public:
  Walk(WatchPlans& plans, nb::handle survey);

  void show_call(detail::Watch& watch, nb::handle function, nb::handle arguments,
                 nb::handle keywords);

  /// The ids of the objects that were shown, as a set.
  nb::object reached() const;
  /// Whether work on the tensors that were shown is worth releasing the GIL for.
  bool is_long() const { return work_ >= long_work; }

 private:
  static constexpr int64_t long_work = 1 << 14;  ///< elements, as for a single op

  /// Which entries of a dict of attributes the function may read.
  struct Filter {
    bool takes_all;
    PyObject* names = nullptr;  ///< a set of those that count even if no code mentions them
    PyObject* ignored = nullptr;
    bool constructs = false;
  };

  // values.cpp
  void show(PyObject* object);
  bool show_plain(PyObject* object);
  void show_text(PyObject* text);
  void show_instance(PyObject* object, const WatchPlan& plan);
  void show_contents(PyObject* object);
  void show_items(PyObject* sequence);
  void show_dict(PyObject* dict);
  void show_parts(PyObject* object, const WatchPlan& plan);
  bool is_new(PyObject* object, int role = 0);
  bool has_room_for(int64_t objects);
  void refuse(const char* reason);

  // scopes.cpp
  void show_constant(PyObject* object);
  void show_class(PyTypeObject* type, bool constructs);
  void show_function(PyObject* function);
  void show_attributes(PyObject* dict, const Filter& filter);
  void show_named(const char* kind, PyObject* name, PyObject* value);
  bool is_mentioned(PyObject* name) const;
  bool is_stopped() const { return left_ < 0; }

  // optimizers.cpp and buffers.cpp
  void show_optimizer(PyObject* optimizer);
  void note_buffer(PyObject* object);
  void check_buffers();

  WatchPlans& plans_;
  nb::handle survey_;
  nb::object mentioned_;  ///< the set of the attribute names in all the code met so far
  bool reads_any_name_ = false;

  detail::Watch* watch_ = nullptr;
  Seen seen_;
  std::vector<std::pair<const std::byte*, const std::byte*>> buffers_;  ///< of the arrays shown
  /// Until the call ends, so that nothing that was shown is freed and no address is reused.
  std::vector<nb::object> held_;
  std::vector<std::shared_ptr<const detail::Watchable>> optimizers_;
  int64_t left_ = 0;  ///< how many more objects may be shown
  int depth_ = 0;
  int argument_ = -1;
  int64_t work_ = 0;
};

/// An interned string, which is never freed.
inline PyObject* interned(const char* text) {
  return checked(PyUnicode_InternFromString(text)).release().ptr();
}

}  // namespace retape::python
