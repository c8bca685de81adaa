#include <gtest/gtest.h>

#include "failing.h"

TEST(Reports, Failures) {
  EXPECT_TRUE(failing::comparison());
  EXPECT_TRUE(failing::gradcheck());
  EXPECT_TRUE(failing::opcheck());
}
