#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/callback.h"
#include "retape/core/generator.h"
#include "retape/io/state_dict.h"
#include "retape/nn/module.h"

namespace retape::train {

/// How a checkpoint reaches one part of a run.
struct CheckpointPart {
  Callback<StateDict()> state_dict = {};
  Callback<void(const StateDict&)> load_state_dict = {};
  /// Optional. It throws whatever loading would, so that the part never has to be put back.
  Callback<void(const StateDict&)> check_state_dict = {};
  /// Whether a file may lack it. It then loads an empty state.
  bool is_optional = false;
};

struct CheckpointOptions {
  bool local = false;  ///< whether each rank has a file of its own, and waits for no other
};

/// All that a run needs to go on with the same bits, in one safetensors file. It refers to its
/// parts, which must stay where they are. The default generator is always one, as "generator".
///
///     rt::train::Checkpoint checkpoint;
///     checkpoint.add("model", net).add("optimizer", adam).add("loader", loader);
///     if (resuming) checkpoint.load("run.safetensors");
///
/// Under mpirun all ranks call `save` and `load`, and rank 0 alone touches the file. It holds rank
/// 0's parts and every rank's generators, and loads under any world size.
class RETAPE_API Checkpoint {
 public:
  /// What `save` writes. `load` reads this and all earlier ones.
  static constexpr int format_version = 2;

  Checkpoint();
  explicit Checkpoint(const CheckpointOptions& options);

  /// Anything with state_dict and load_state_dict. A name is of letters, digits and underscores.
  template <class Part>
    requires requires(Part& part) { part.load_state_dict(StateDict(part.state_dict())); } &&
             (!std::is_same_v<const Part, const CheckpointPart>)
  Checkpoint& add(std::string name, Part& part) {
    if constexpr (std::is_base_of_v<nn::Module, Part>) nn::check_members(part);
    CheckpointPart reach = {[&part] { return part.state_dict(); },
                            [&part](const StateDict& saved) { part.load_state_dict(saved); }};
    if constexpr (requires { part.check_state_dict(StateDict()); }) {
      reach.check_state_dict = [&part](const StateDict& saved) { part.check_state_dict(saved); };
    }
    return add(std::move(name), std::move(reach));
  }
  Checkpoint& add(std::string name, Generator& generator);
  Checkpoint& add(std::string name, int64_t& count);
  Checkpoint& add(std::string name, double& number);
  Checkpoint& add(std::string name, CheckpointPart part);

  /// An older file stays whole until the new one is. The path may have any ending.
  void save(const std::string& path) const;

  /// The file must have every part, and may have more. If this throws, no part has changed: it
  /// keeps a copy of each on the host until all are loaded.
  void load(const std::string& path) const;

 private:
  bool is_shared() const;
  StateDict read(const std::string& path) const;

  CheckpointOptions options_;
  std::vector<std::pair<std::string, CheckpointPart>> parts_;
  std::vector<std::pair<std::string, const Generator*>> generators_;
};

}  // namespace retape::train
