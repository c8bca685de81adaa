#include "retape/core/generator.h"

namespace retape {

Generator& default_generator() {
  static constinit Generator generator;
  return generator;
}

}  // namespace retape
