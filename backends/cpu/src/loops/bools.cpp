// The pointwise functions of bools, a byte to a lane.

#include "loops/function_loops.h"
#include "loops/simd/vec.h"
#include "loops/tables.h"

namespace retape::cpu_backend::RETAPE_ISA {
namespace {

/// The vocabulary that those functions use. A lane has all its bits set or none.
struct Bools {
  using Element = bool;
  using Mask = Bools;
  static constexpr int lanes = vector_bytes;
  using Raw = RawVector<int8_t, lanes>::Type;

  Bools(Raw flags) : raw(flags) {}
  Bools(int value) : raw(value != 0 ? ~Raw{} : Raw{}) {}

  static Bools load(const bool* in, int64_t count = lanes) {
    Raw bytes = {};
    __builtin_memcpy(&bytes, in, count);
    return Raw(bytes != 0);
  }
  void store(bool* out, int64_t count = lanes) const {
    const Raw bytes = raw & 1;
    __builtin_memcpy(out, &bytes, count);
  }

  friend Bools operator~(Bools a) { return ~a.raw; }
  friend Bools operator&(Bools a, Bools b) { return a.raw & b.raw; }
  friend Bools operator|(Bools a, Bools b) { return a.raw | b.raw; }
  friend Bools operator^(Bools a, Bools b) { return a.raw ^ b.raw; }
  friend Bools operator+(Bools a, Bools b) { return a | b; }
  friend Bools operator*(Bools a, Bools b) { return a & b; }
  friend Bools operator==(Bools a, Bools b) { return ~(a ^ b); }
  friend Bools operator!=(Bools a, Bools b) { return a ^ b; }
  friend Bools operator<(Bools a, Bools b) { return ~a & b; }
  friend Bools operator<=(Bools a, Bools b) { return ~a | b; }
  friend Bools operator>(Bools a, Bools b) { return b < a; }
  friend Bools operator>=(Bools a, Bools b) { return b <= a; }
  friend Bools where(Bools mask, Bools a, Bools b) { return (mask & a) | (~mask & b); }
  friend Bools sgn(Bools a) { return a; }
  friend Bools isnan(Bools /*a*/) { return 0; }
  friend Bools isinf(Bools /*a*/) { return 0; }

  Raw raw;
};

}  // namespace

void add_bool_loops(VectorLoops& loops) {
  add_maps<Bools, pointwise::bools>(loops.bools, pointwise::All());
}

}  // namespace retape::cpu_backend::RETAPE_ISA
