#include <catch2/catch.hpp>

#include "failing.h"

TEST_CASE("failures") {
  CHECK(failing::comparison());
  CHECK(failing::gradcheck());
  CHECK(failing::opcheck());
}
