#include <cstdio>

#include "record.h"

int main(int count, char** arguments) {
  if (count != 2) {
    fmt::print(stderr, "usage: record_nn FOLDER\n");
    return 2;
  }
  retape::set_default_dtype(retape::float64);
  retape::testing::Recorder record(arguments[1]);
  record_layers(record);
  record_sequence_layers(record);
  record_models(record);
}
