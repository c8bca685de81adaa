#pragma once

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <typeinfo>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/callback.h"
#include "retape/core/generator.h"
#include "retape/core/tensor.h"

// How objects show rt::compile the state that a function's work may depend on.

namespace retape::detail {

class Watchable;

/// Whether a type is retape's or the standard library's, so that all its members are known.
RETAPE_API bool is_library_type(const std::type_info& type);

/// Collects state. A recording is replayed only while the words are the same, and it then reads the
/// tensors and generators that are here now.
class RETAPE_API Watch {
 public:
  /// What the words from here on stand for, so that a report can say what has changed.
  struct Mark {
    const char* kind;  ///< such as "a plain number"
    std::string_view
        name;  ///< lasts as long as the call; without it, the argument's number is said
    int argument;
    size_t first_word;
    size_t first_tensor;
  };

  void mark(const char* kind, int argument, std::string_view name = {});

  void word(uint64_t value) { words.push_back(value); }
  void number(double value) { word(std::bit_cast<uint64_t>(value)); }
  void address(const void* object) { word(reinterpret_cast<uintptr_t>(object)); }
  void bytes(const void* start, size_t count);
  void text(std::string_view characters) { bytes(characters.data(), characters.size()); }

  /// Some handle must keep the tensor alive until the call has begun.
  void tensor(const Tensor& handle);

  void generator(Generator& source);

  /// Says that some state cannot be seen, so that the call runs eagerly. `reason` is a literal.
  void refuse(const char* reason) { refusal = reason; }

  /// Empties it, but keeps its memory.
  void clear();

  std::vector<uint64_t> words;
  std::vector<TensorImpl*> tensors;
  std::vector<Generator*> generators;
  std::vector<const Watchable*> objects;  ///< those whose state is here
  std::vector<Mark> marks;
  const char* refusal = nullptr;
  bool trusts_captures = false;  ///< the program vouches for what cannot be seen
};

/// The base of modules and optimisers. A compiled function watches one even if it is not an
/// argument, provided that it calls note_use.
class RETAPE_API Watchable {
 public:
  /// Outlives the object.
  struct Lifetime final : Shared {
    std::atomic<const Watchable*> object;  ///< null once that is destroyed
  };

  Watchable(const Watchable&) = delete;
  Watchable& operator=(const Watchable&) = delete;

  /// Adds the object and its state to `watch`.
  virtual void show_state(Watch& watch) const = 0;

  Ref<Lifetime> lifetime() const;

  /// Tells this thread's Recorder, if there is one, that the work depends on this object.
  void note_use() const {
    if (is_recording_kernels()) record_use(*this);
  }

 protected:
  Watchable() = default;
  Watchable(Watchable&& /*other*/) noexcept {}
  Watchable& operator=(Watchable&& /*other*/) noexcept { return *this; }
  ~Watchable();

  mutable std::atomic<Lifetime*> lifetime_ = nullptr;
};

}  // namespace retape::detail
