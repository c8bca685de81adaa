#include "patches.h"

namespace retape::cpu_backend {
namespace {

/// The planes should stay in the L2 cache, but long runs of positions matter more.
constexpr int64_t bytes_in_tile = int64_t{256} << 10;
constexpr int64_t min_positions = 256;
constexpr int64_t max_positions = 2048;
constexpr int64_t cache_line = 64;

int64_t parts_of(int64_t total, int64_t part) { return (total + part - 1) / part; }

/// The size of the fewest equal parts of at most `most` each.
int64_t even_part(int64_t total, int64_t most) { return parts_of(total, parts_of(total, most)); }

}  // namespace

Patches::Patches(const WindowShape& shape, int64_t element_size)
    : shape_(shape),
      phases_(shape.y.dilation == 1 ? std::min(shape.y.stride, shape.y.window) : shape.y.window),
      extra_lines_((shape.y.window - 1) / phases_),
      offsets_(shape.channels * shape.taps() + 1) {
  const auto& [channels, z, y, x] = shape;
  const int64_t positions =
      std::clamp(bytes_in_tile / element_size / planes(), min_positions, max_positions);
  length_ = even_part(x.output, positions);
  lines_ = length_ < x.output ? 1 : even_part(y.output, positions / length_);
  line_tiles_ = parts_of(y.output, lines_);
  column_tiles_ = parts_of(x.output, length_);
  // An odd number of cache lines keeps the planes from competing for the same sets.
  const int64_t in_line = cache_line / element_size;
  plane_size_ = (parts_of((lines_ + extra_lines_) * length_, in_line) | 1) * in_line;

  int64_t* next = offsets_.data();
  for (int64_t slice = 0; slice < channels * z.window; ++slice) {
    for (int64_t row = 0; row < y.window; ++row) {
      const int64_t first_plane = (slice * phases_ + row % phases_) * x.window;
      const int64_t start = first_plane * plane_size_ + row / phases_ * length_;
      for (int64_t column = 0; column < x.window; ++column) *next++ = start + column * plane_size_;
    }
  }
  *next = planes() * plane_size_;
}

Patches::Tile Patches::tile(int64_t index) const {
  const int64_t z = index / column_tiles_ / line_tiles_;
  const int64_t y = index / column_tiles_ % line_tiles_ * lines_;
  const int64_t x = index % column_tiles_ * length_;
  return {.z = z,
          .y = y,
          .x = x,
          .lines = std::min(lines_, shape_.y.output - y),
          .length = std::min(length_, shape_.x.output - x),
          .first = (z * shape_.y.output + y) * shape_.x.output + x};
}

Patches::Span Patches::inside(const WindowAxis& axis, int64_t tap, int64_t first, int64_t count) {
  const int64_t start = first * axis.stride + tap * axis.dilation - axis.padding;
  const auto before = [&](int64_t element) {
    return element <= start ? 0 : std::min(count, (element - start - 1) / axis.stride + 1);
  };
  const int64_t skipped = before(0);
  return {skipped, before(axis.input) - skipped, start + skipped * axis.stride};
}

}  // namespace retape::cpu_backend
