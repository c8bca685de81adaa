#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/tensor.h"
#include "retape/core/watch.h"
#include "retape/io/state_dict.h"

namespace retape::optim {

/// A named number of an optimiser, such as `{"weight_decay", 0.1}`. The names are PyTorch's, and
/// Adam's pair is "betas.0" and "betas.1".
struct Setting {
  /// The values that it may take. All are finite.
  enum Range : uint8_t { any, non_negative, below_one, count, flag };

  std::string name;
  double value = 0;
  Range range = any;
};

using Settings = std::vector<Setting>;

struct ParameterState {
  const Tensor parameter;
  StateDict state;  ///< empty until its first step, and open to change
};

/// Parameters that share settings. It is a range of `[parameter, state]`.
class RETAPE_API ParamGroup {
 public:
  // A copy would take changes that the optimiser never sees.
  ParamGroup(const ParamGroup&) = delete;
  ParamGroup(ParamGroup&&) = default;
  ParamGroup& operator=(const ParamGroup&) = delete;
  ParamGroup& operator=(ParamGroup&&) = default;
  ~ParamGroup() = default;

  int64_t size() const { return static_cast<int64_t>(members_.size()); }
  auto begin() { return members_.begin(); }
  auto end() { return members_.end(); }
  auto begin() const { return members_.cbegin(); }
  auto end() const { return members_.cend(); }

  double lr() const { return get("lr"); }
  void set_lr(double lr) { set("lr", lr); }

  const Settings& settings() const {
    if (detail::is_recording_kernels()) read_as_number_ = UINT64_MAX;
    return settings_;
  }
  /// For bindings that only compare the values with their own, which makes none a plain number.
  const Settings& unwatched_settings() const { return settings_; }
  bool contains(std::string_view name) const;
  /// These two throw ValueError for a name that it lacks.
  double get(std::string_view name) const;
  void set(std::string_view name, double value);
  /// Whether a setting is not zero. Unlike `get`, this leaves a compiled step free to follow it.
  bool is_on(std::string_view name) const;
  /// Adds a setting unless there is one of that name, as a schedule does with "initial_lr".
  void set_default(Setting setting);

  /// A setting as a 0-d float64 tensor, which `set` writes to. A captured graph of kernels that
  /// read it follows the changes, where it would freeze a plain number.
  Tensor tensor_of(std::string_view name, Device device);

 private:
  friend class Optimizer;

  struct DeviceCopy {
    size_t setting;
    Tensor tensor;
  };

  ParamGroup(std::string owner, const Settings& settings);
  size_t position_of(std::string_view name) const;
  void show_state(detail::Watch& watch) const;

  std::string owner_;
  Settings settings_;
  std::vector<ParameterState> members_;
  std::vector<DeviceCopy> device_copies_;
  /// A bit for each setting, modulo 64, that a recorded function has read as a plain number.
  mutable uint64_t read_as_number_ = 0;
};

}  // namespace retape::optim
