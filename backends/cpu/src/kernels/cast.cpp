#include "kernels/cast.h"

#include <algorithm>
#include <cstring>

#include "isa.h"
#include "loops/casts.h"
#include "retape/core/dtype_switch.h"

namespace retape::cpu_backend {
namespace {

template <class T>
void fill(std::byte* out, T value, int64_t count) {
  constexpr int64_t per_line = 64 / sizeof(T);
  const T zero{};
  if (count > per_line && std::memcmp(&value, &zero, sizeof(T)) == 0) {
    std::memset(out, 0, count * sizeof(T));
    return;
  }
  T line[per_line];
  std::fill_n(line, per_line, value);
  for (; count >= per_line; count -= per_line, out += sizeof(line)) {
    std::memcpy(out, line, sizeof(line));
  }
  for (; count > 0; --count, out += sizeof(T)) std::memcpy(out, &value, sizeof(T));
}

template <class T>
void reverse(std::byte* out, const std::byte* in, int64_t count) {
  // The compiler shuffles vectors of integers, but not of structs.
  using Word =
      std::conditional_t<sizeof(T) == 4, uint32_t, std::conditional_t<sizeof(T) == 8, uint64_t, T>>;
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    Word word;
    std::memcpy(&word, reinterpret_cast<const Word*>(in) - i, sizeof(Word));
    std::memcpy(reinterpret_cast<Word*>(out) + i, &word, sizeof(Word));
  }
}

template <class T>
void move(std::byte* out, int64_t out_stride, const std::byte* in, int64_t in_stride,
          int64_t count) {
  if (out_stride == sizeof(T) && in_stride == sizeof(T)) {
    std::memmove(out, in, count * sizeof(T));
  } else if (out_stride == sizeof(T) && in_stride == 0) {
    fill(out, *reinterpret_cast<const T*>(in), count);
  } else if (out_stride == sizeof(T) && in_stride == -out_stride) {
    reverse<T>(out, in, count);
  } else {
#pragma GCC unroll 4
    for (; count > 0; --count, out += out_stride, in += in_stride) std::memmove(out, in, sizeof(T));
  }
}

template <class To, class From>
void cast(std::byte* out, int64_t out_stride, const std::byte* in, int64_t in_stride,
          int64_t count) {
  const auto* from = reinterpret_cast<const From*>(in);
  if (count == 1) {
    *reinterpret_cast<To*>(out) = detail::convert<To>(load_element(from));
  } else if (in_stride == 0) {
    const To value = detail::convert<To>(load_element(from));
    move<Bytes<sizeof(To)>>(out, out_stride, reinterpret_cast<const std::byte*>(&value), 0, count);
  } else if (out_stride == sizeof(To) && in_stride == sizeof(From)) {
    auto* to = reinterpret_cast<To*>(out);
    if constexpr (std::is_base_of_v<VectorCast<To, From>, VectorCasts>) {
      return vector_loops().casts->VectorCast<To, From>::run(to, from, count);
    } else if constexpr (detail::ComplexNumber<To> && detail::ComplexNumber<From>) {
      using ToPart = typename To::value_type;
      using FromPart = typename From::value_type;
      cast<ToPart, FromPart>(out, sizeof(ToPart), in, sizeof(FromPart), 2 * count);
      // complex64 passes through a small buffer. Its next run can arrive while this one is
      // computed.
      const std::byte* next =
          sizeof(From) < sizeof(To) ? in + count * in_stride : out + count * out_stride;
      for (int64_t i = 0; i < std::min<int64_t>(count, 256); i += 8)
        __builtin_prefetch(next + 8 * i, 0, 2);
      return;
    } else if constexpr (std::is_same_v<To, float> && std::is_same_v<From, Half>) {
      if (const auto loop = vector_loops().from_halves) return loop(to, &from->bits, count);
    } else if constexpr (std::is_same_v<To, Half> && std::is_same_v<From, float>) {
      if (const auto loop = vector_loops().to_halves) return loop(&to->bits, from, count);
    } else if constexpr (std::is_same_v<To, float> && std::is_same_v<From, BFloat16>) {
      return vector_loops().from_bfloats(to, &from->bits, count);
    } else if constexpr (std::is_same_v<To, BFloat16> && std::is_same_v<From, float>) {
      return vector_loops().to_bfloats(&to->bits, from, count);
    }
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) to[i] = detail::convert<To>(load_element(from + i));
  } else {
    for (; count > 0; --count, out += out_stride, in += in_stride) {
      *reinterpret_cast<To*>(out) =
          detail::convert<To>(load_element(reinterpret_cast<const From*>(in)));
    }
  }
}

}  // namespace

CastLoop cast_loop(DType to, DType from) {
  if (to == from) return switch_size(to, []<class T>() -> CastLoop { return move<T>; });
  return switch_dtype(to, [&]<class To>() {
    return switch_dtype(from, []<class From>() -> CastLoop { return cast<To, From>; });
  });
}

}  // namespace retape::cpu_backend
