#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>

#include "failing.h"

TEST_CASE("failures") {
  CHECK(failing::comparison());
  CHECK(failing::gradcheck());
  CHECK(failing::opcheck());
}
