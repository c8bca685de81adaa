// Each instruction gets the casts and the loop that the `map` or `copy` kernel would give it, so
// that the bits are the same.

#include "fusion/chain_code.h"

#include <algorithm>
#include <cstring>

#include "isa.h"

namespace retape::cpu_backend {
namespace {

using kernels::Chain;

constexpr int64_t largest_slot_bytes = 4096;

/// Up to this width, starting each row would cost more than computing it.
constexpr int64_t short_row = 8;

class ChainCoder {
 public:
  explicit ChainCoder(const Chain& chain)
      : chain_(chain),
        width_(chain.sizes[0]),
        values_(chain.instructions.size() + chain.operands.size()) {
    code_.sizes = chain.sizes;
    if (code_.sizes.size() == 1) code_.sizes.push_back(1);
    code_.numel = 1;
    for (const int64_t size : chain.sizes) code_.numel *= size;
    has_short_rows_ = width_ <= short_row && code_.sizes[1] > 2 * width_;
    for (int i = 0; i < std::ssize(chain.operands); ++i) {
      const Strides& strides = chain.operands[i].strides;
      const bool is_one = code_.numel == 1;
      value(~i).place = {Kind::operand, i, is_one ? 0 : strides[0], strides[strides.size() > 1]};
      if (strides.size() == 1) value(~i).place.row_stride = width_ * value(~i).place.stride;
      value(~i).dtype = chain.operands[i].dtype;
      for (int64_t d = 2; d < strides.size(); ++d) code_.outer_strides.push_back(strides[d]);
    }
    for (const Chain::Instruction& instruction : chain.instructions) {
      for (const int input : instruction.inputs) ++value(input).readers;
    }
    code_.calls.reserve(chain.instructions.size());
    code_.places.reserve(3 * chain.instructions.size());
  }

  std::optional<ChainCode> code() && {
    for (int i = 0; i < std::ssize(chain_.instructions); ++i) add(i);
    const int64_t room = ChainCode::scratch_bytes / std::max(slot_count_, 1);
    const int64_t slot_bytes =
        std::min(room / max_vector_bytes * max_vector_bytes, largest_slot_bytes);
    code_.tile_elements = slot_bytes / widest_ / 16 * 16;
    const bool has_tiny_planes = width_ * code_.sizes[1] < 32 && code_.numel > 128;
    if (code_.tile_elements == 0 || has_tiny_planes) return {};
    for (Place& place : code_.places) {
      if (place.kind == Kind::scratch) place.index *= static_cast<int>(slot_bytes);
    }
    return std::move(code_);
  }

 private:
  using Place = ChainCode::Place;
  using Kind = Place::Kind;
  using Runs = ChainCode::Runs;

  /// An operand, or the result of an instruction.
  struct Value {
    Place place;
    DType dtype;
    int readers = 0;  ///< how many are still to come
    /// The latest copy that was made for a loop, which later loops may use too.
    std::optional<Place> copy;
    DType copy_dtype;
  };

  Value& value(int input) { return values_[input < 0 ? ~input : chain_.operands.size() + input]; }

  bool is_even(const Place& place) const { return place.row_stride == width_ * place.stride; }

  bool suits_loop(const Place& place, DType dtype) const {
    if (code_.numel == 1) return true;
    return place.stride == element_size(dtype) && (!has_short_rows_ || is_even(place));
  }

  Place new_slot(DType dtype) {
    if (free_slots_.empty()) free_slots_.push_back(slot_count_++);
    const int slot = free_slots_.back();
    free_slots_.pop_back();
    const int64_t size = element_size(dtype);
    widest_ = std::max(widest_, size);
    return {Kind::scratch, slot, size, width_ * size};
  }

  void release(const Place& place) {
    if (place.kind == Kind::scratch) free_slots_.push_back(place.index);
  }

  void add_call(ChainCode::Call call, std::span<const Place> places) {
    call.places = static_cast<uint8_t>(places.size());
    if (!std::ranges::all_of(places, [&](const Place& place) { return is_even(place); })) {
      call.runs = has_short_rows_ ? Runs::columns : Runs::rows;
    }
    code_.calls.push_back(call);
    code_.places.insert(code_.places.end(), places.begin(), places.end());
  }

  void add_cast(const Place& to, DType to_dtype, const Place& from, DType from_dtype) {
    add_call({.cast = cast_loop(to_dtype, from_dtype)}, std::array{to, from});
  }

  /// Gives an input the form that a loop in `dtype` takes.
  Place loop_input(int input, DType dtype) {
    Value& source = value(input);
    if (source.dtype == dtype && suits_loop(source.place, dtype)) return source.place;
    if (source.copy && source.copy_dtype == dtype) return *source.copy;
    if (source.copy) release(*source.copy);
    source.copy_dtype = dtype;
    const CastLoop cast = cast_loop(dtype, source.dtype);
    const int64_t size = element_size(dtype);
    const auto lanes = static_cast<int>(max_vector_bytes / size);
    if (const std::byte* constant = input < 0 ? chain_.operands[~input].constant : nullptr) {
      const auto offset = static_cast<int>(code_.constants.size() * max_vector_bytes);
      cast(code_.constants.emplace_back().bytes, size, constant, 0, lanes);
      return *(source.copy = {Kind::constant, offset, 0, 0});
    }
    Place slot = new_slot(dtype);
    if (source.place.stride == 0 && source.place.row_stride == 0) {
      add_call({.cast = cast, .count = lanes}, std::array{slot, source.place});
      slot.stride = slot.row_stride = 0;
    } else {
      add_cast(slot, dtype, source.place, source.dtype);
    }
    return *(source.copy = slot);
  }

  void add_map(const Chain::Instruction& instruction, const Place& target) {
    const DType computed = instruction.dtype == bool_ ? bool_ : compute_dtype(instruction.dtype);
    const MapLoop& loop =
        function_loops(computed).map[instruction.part.function][instruction.part.part];
    const DType given = loop.gives_bool ? bool_ : computed;
    const bool is_direct = given == instruction.result && suits_loop(target, given);
    detail::SmallVector<Place, kernels::Plan::max_operands> places;
    places.push_back(is_direct ? target : new_slot(given));
    for (const int input : instruction.inputs) places.push_back(loop_input(input, computed));
    add_call({.map = loop.run}, {places.begin(), places.end()});
    if (is_direct) return;
    add_cast(target, instruction.result, places[0], given);
    release(places[0]);
  }

  void add(int position) {
    const Chain::Instruction& instruction = chain_.instructions[position];
    Value& result = value(position);
    result.dtype = instruction.result;
    result.place =
        instruction.stores_to < 0 ? new_slot(result.dtype) : value(~instruction.stores_to).place;
    if (instruction.part.function == Chain::copy) {
      const Value& source = value(instruction.inputs[0]);
      add_cast(result.place, result.dtype, source.place, source.dtype);
    } else {
      add_map(instruction, result.place);
    }
    if (result.readers == 0) release(result.place);
    for (const int input : instruction.inputs) {
      Value& source = value(input);
      if (--source.readers == 0) release(source.place);
      // Copies are kept only while there is room for them.
      const bool is_crowded = slot_count_ - std::ssize(free_slots_) > 16;
      if (source.copy && source.copy->kind == Kind::scratch &&
          (source.readers == 0 || is_crowded)) {
        release(*std::exchange(source.copy, std::nullopt));
      }
    }
  }

  const Chain& chain_;
  int64_t width_;
  bool has_short_rows_;
  std::vector<Value> values_;
  detail::SmallVector<int, 16> free_slots_;
  int slot_count_ = 0;
  int64_t widest_ = 4;
  ChainCode code_;
};

}  // namespace

std::optional<ChainCode> chain_code_for(const Chain& chain) { return ChainCoder(chain).code(); }

}  // namespace retape::cpu_backend
