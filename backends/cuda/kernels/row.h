#pragma once

#include "packet.h"
#include "team.h"

namespace retape::gpu {

/// A team's row in one or two tensors. Each member keeps its first packets in registers, so a row
/// of up to 16 KiB is read once however many passes go over it. The rest is read in each pass.
template <int DType, int Inputs = 1>
class Row {
 public:
  using Stored = Element<DType>;
  using T = Computed<DType>;
  static constexpr int lanes = packet_lanes(sizeof(Stored));
  using Values = Packet<T, lanes>;

  /// As many blocks as fit without spills, so that some can load while others compute.
  static constexpr int resident_blocks = Inputs > 1 || sizeof(T) > 4 ? 0
                                         : sizeof(Stored) == 4       ? 4
                                                                     : 3;

  /// One packet of each input.
  struct Part {
    Values operator[](int input) const { return loaded[input].template as<T>(); }

    Int64 first;
    int count;
    Packet<Stored, lanes> loaded[Inputs];
  };

  /// Row `number` of contiguous tensors. A team without a row gives a length of 0.
  template <class... Tensors>
  Row(const Team& team, Int64 number, Int64 length, const Tensors*... tensors)
      : team(team),
        offset_(number * length),
        length_(length),
        inputs_{static_cast<const Stored*>(tensors) + offset_...} {
#pragma unroll
    for (int turn = 0; turn < held_packets; ++turn) held_[turn] = load(turn);
  }

  /// Calls `body(part)` for each of this member's parts.
  template <class Body>
  void for_each(const Body& body) const {
#pragma unroll
    for (int turn = 0; turn < held_packets; ++turn) {
      Part part = held_[turn];
      // Worked out again, since registers to keep it in are scarce.
      part.first = held_[0].first + Int64{turn} * (team.size * lanes);
      if (part.count > 0) body(part);
    }
    if (length_ <= held_packets * lanes * team.size) return;
    Part next = load(held_packets);
    while (next.count > 0) {
      const Part part = next;
      next = load_at(part.first + team.size * lanes);  // in flight while the body works
      body(part);
    }
  }

  /// The sum of `terms(part)` over the row, in every member. A member's own total is a double, so
  /// that a long row loses no digits.
  template <class Terms>
  T sum(const Terms& terms) const {
    double total = 0;
    for_each([&](const Part& part) { total += terms(part).sum(part.count); });
    return team.sum(static_cast<T>(total));
  }

  /// Writes `values(part)` to the same row of `result`.
  template <class Make>
  void write(void* result, const Make& values) const {
    Stored* row = static_cast<Stored*>(result) + offset_;
    for_each([&](const Part& part) {
      values(part).template as<Stored>().store(row + part.first, part.count);
    });
  }

  const Team& team;

 private:
  Part load(int turn) const { return load_at((turn * team.size + team.member) * lanes); }

  Part load_at(Int64 first) const {
    Part part = {};
    part.first = first;
    part.count = lanes_in<lanes>(length_ - part.first);
#pragma unroll
    for (int k = 0; k < Inputs; ++k) {
      part.loaded[k] = Packet<Stored, lanes>::load(inputs_[k] + part.first, part.count);
    }
    return part;
  }

  Int64 offset_;
  Int64 length_;
  const Stored* inputs_[Inputs];
  Part held_[held_packets];
};

}  // namespace retape::gpu
