#include <array>
#include <cstdio>

#include "record.h"

namespace retape::testing {
#include "record_functions.inc"
}

int main(int count, char** arguments) {
  if (count != 2) {
    fmt::print(stderr, "usage: record_nn FOLDER\n");
    return 2;
  }
  retape::set_default_dtype(retape::float64);
  retape::testing::Recorder record(arguments[1]);
  for (const auto function : retape::testing::record_functions) function(record);
}
