#pragma once

#include <cstdint>
#include <string>

#include "retape/core/error.h"
#include "retape/core/shape.h"
#include "retape/io/detail/source.h"

// A .npy file starts with a magic string, a version, a length, and a Python dict of that length.

namespace retape::detail::npy {

struct Header {
  std::string descr;  ///< byte order, kind and size, as in "<f4"
  bool fortran_order = false;
  Shape shape;
  int64_t data_start = 0;
};

Header read_header(const Source& source);

/// For row-major elements.
std::string print_header(std::string_view descr, const Shape& shape);

}  // namespace retape::detail::npy
